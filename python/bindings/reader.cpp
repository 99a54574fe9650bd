#include "bindings/reader.h"

#include <nanobind/stl/string.h>

#include <algorithm>

#include "bindings/profiling.h"
#include "bindings/without_gil.h"

namespace tegula::python {
namespace {

using launch::OptionRow;
using launch::ValueKind;

/// Starts each constant in a key.
enum class Tag : uint8_t { None, Boolean, Integer, Real, Sequence, Wrapper, Object };

uint64_t tagged(Tag tag, uint64_t payload = 0) { return payload << 8 | static_cast<uint8_t>(tag); }

/// Makes a list that holds itself an exception, not the end of the stack.
void check_depth(int depth) {
  constexpr int deepest = 200;
  if (depth >= deepest) fail(ErrorKind::Argument, "tuples and lists may be nested at most ", deepest, " deep");
}

}  // namespace

Interface interface_of(nb::handle function) {
  Interface interface{nb::cast<std::string>(function.attr("__name__"))};
  for (nb::handle parameter : nb::object(function.attr("params"))) {
    auto flag = [&](const char* attribute) { return nb::cast<bool>(parameter.attr(attribute)); };
    interface.parameters.push_back(
        {.name = nb::cast<std::string>(parameter.attr("name")),
         .default_value = flag("has_default") ? nb::object(parameter.attr("default")) : nb::object(),
         .annotation = frontend::parse_dtype(nb::str(parameter.attr("annotation_type")).c_str()),
         .is_constexpr = flag("is_constexpr"),
         .is_const = flag("is_const"),
         .specializes = !flag("do_not_specialize"),
         .specializes_on_alignment = !flag("do_not_specialize_on_alignment")});
  }
  return interface;
}

ValueKind Reader::kind_of(Value value) {
  if (PyLong_CheckExact(value) || PyFloat_CheckExact(value) || PyBool_Check(value)) return ValueKind::Number;
  if (PyTuple_Check(value)) return ValueKind::Tuple;
  if (value == Py_None) return ValueKind::Constant;
  switch (class_of(value).category) {
    case Category::Boolean:
    case Category::Integer:
    case Category::Real: return ValueKind::Number;
    case Category::Descriptor: return ValueKind::Descriptor;
    case Category::Wrapper:
    case Category::Function: return ValueKind::Constant;
    case Category::Exchanged:
    case Category::Buffer:
    case Category::Other: break;
  }
  return ValueKind::Array;
}

launch::Number Reader::number(Value value) {
  if (PyLong_CheckExact(value)) return read_integer(value);
  if (PyFloat_CheckExact(value)) return read_real(value);
  Category category = PyBool_Check(value) ? Category::Boolean : class_of(value).category;
  return category == Category::Boolean ? read_truth(value)
         : category == Category::Real  ? read_real(value)
                                       : read_integer(value);
}

launch::Array Reader::array(Value value) {
  ClassInfo info = class_of(value);
  launch::Array array;
  bool is_native = read_natively(value, info, array);
  const dlpack::ExchangeApi* exchange = is_native ? info.exchange : nullptr;
  std::optional<runtime::Stream> own_stream;
  if (!is_native) {
    nb::object description = description_of(value);
    if (description.is_none())
      fail(ErrorKind::Argument, "a ", type_name_of(value),
           " is not a number, an array or a tuple of those; annotate the parameter with tl.constexpr to pass it");
    array = read_description(description, own_stream);
    kept_.push_back(description.release().ptr());
  }
  array.is_untyped = true;
  if (array.place >= 0) {
    // Of several GPUs, the current one reaches into the others.
    place_ = place_ < 0 || place_ == array.place ? array.place : static_cast<launch::Place>(runtime::current_gpu());
    if (!exchange_) exchange_ = exchange;
    if (exchange && exchange != exchange_) own_stream = current_stream(*exchange, array.place);
    if (own_stream && std::ranges::count(streams_, *own_stream) == 0) streams_.push_back(*own_stream);
  } else if (array.place == launch::on_host && place_ == launch::nowhere) {
    place_ = launch::on_host;
  }
  return array;
}

launch::Descriptor Reader::descriptor(Value value) {
  nb::handle descriptor = value;
  kept_.push_back(nb::object(descriptor.attr("base")).release().ptr());
  // Descriptors may be changed after they are made, so all is read, and checked, on each launch.
  return {array(kept_.back()),
          read_integers(descriptor.attr("shape"), "", "a descriptor's shape"),
          read_integers(descriptor.attr("strides"), "", "a descriptor's strides"),
          read_integers(descriptor.attr("block_shape"), "", "a descriptor's block shape"),
          std::string_view(nb::str(descriptor.attr("padding")).c_str()) == "nan",
          nb::getattr(descriptor, "round_f32_to_tf32", nb::none()).is(nb::bool_(true))};
}

std::span<const Reader::Value> Reader::items(Value tuple, int depth) {
  check_depth(depth);
  return {PySequence_Fast_ITEMS(tuple), static_cast<size_t>(PyTuple_GET_SIZE(tuple))};
}

void Reader::add_constant(launch::Key& key, Value value, int depth) {
  if (PyLong_CheckExact(value)) {
    int overflow = 0;
    int64_t number = PyLong_AsLongLongAndOverflow(value, &overflow);
    if (overflow == 0) return key.append({{tagged(Tag::Integer), static_cast<uint64_t>(number)}});
  }
  if (value == Py_None) return key.push_back(tagged(Tag::None));
  if (PyBool_Check(value)) return key.push_back(tagged(Tag::Boolean, value == Py_True));
  if (PyFloat_CheckExact(value))
    return key.append({{tagged(Tag::Real), std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(value))}});

  check_depth(depth);
  nb::handle object = value;
  if (PyTuple_Check(value) || PyList_Check(value)) {
    key.append({{tagged(Tag::Sequence, nb::len(object)), tuple_class(value)}});
    for (nb::handle item : object) add_constant(key, item.ptr(), depth + 1);
  } else if (class_of(object).category == Category::Wrapper) {
    key.push_back(tagged(Tag::Wrapper));
    add_constant(key, nb::object(object.attr("value")).ptr(), depth + 1);
  } else {
    key.append({{tagged(Tag::Object), constants_->number_of(object)}});
  }
}

Reader::Constant Reader::keep_tuple_class(Value tuple) {
  return nb::hasattr(tuple, "_fields") ? nb::borrow(nb::handle(tuple).type()) : nb::object();
}

void Reader::read_option(launch::Option option, Value value, launch::Options& options) {
  nb::object given = nb::borrow(value);
  if (!PyLong_Check(value)) given = nb::getattr(given, "value", given);
  if (given.is_none()) return;
  auto refuse = [&] { launch::refuse_option(option, nb::repr(given).c_str()); };
  switch (row_of(option).kind) {
    case OptionRow::Count:
      if (!PyIndex_Check(given.ptr())) refuse();
      return options.set(option, static_cast<int64_t>(read_integer(given).bits));
    case OptionRow::Flag: return options.set(option, static_cast<int64_t>(read_truth(given).bits));
    case OptionRow::Text: options.architecture = nb::str(given).c_str(); return;
    case OptionRow::Libraries:
      for (nb::handle pair : helper("library_paths")(given))
        options.libraries.emplace_back(nb::cast<std::string>(pair[0]), nb::cast<std::string>(pair[1]));
      return;
    case OptionRow::Ignored: return;
  }
}

runtime::Storage Reader::storage_of(const void* array) const {
  return bounds_of(static_cast<PyObject*>(const_cast<void*>(array)), Bounds::Storage);
}

runtime::Storage Reader::view_of(const void* array) const {
  return bounds_of(static_cast<PyObject*>(const_cast<void*>(array)), Bounds::View);
}

void Reader::stand_by(const std::function<void()>& work) const {
  WithoutGil unlocked;
  work();
}

launch::Scratch Reader::borrow(launch::Place place, size_t bytes) const {
  if (launch::Scratch own = Caller::borrow(place, bytes); own.address != 0) return own;
  // PyTorch's cache may hold all the memory that the driver could give.
  nb::object tensor = helper("borrow_from_torch")(place, bytes);
  if (tensor.is_none()) return {};
  auto address = nb::cast<uint64_t>(tensor.attr("data_ptr")());
  return {address, std::make_shared<nb::object>(std::move(tensor))};
}

launch::Place Reader::place() {
  if (place_ == launch::nowhere) place_ = nb::cast<launch::Place>(helper("current_place")());
  return place_;
}

runtime::Stream Reader::stream(launch::Place place) const {
  if (place == launch::on_host) return 0;
  if (exchange_) return current_stream(*exchange_, place);
  return streams_.empty() ? nb::cast<runtime::Stream>(helper("current_stream")(place)) : streams_[0];
}

void Reader::launch(const launch::Variant& variant, const launch::Request& request) const {
  SmallVector<runtime::Stream, 2> others;
  for (runtime::Stream stream : streams_)
    if (stream != request.stream) others.push_back(stream);
  runtime::Device* device = others.empty() ? nullptr : &launch::device_at(request.place);
  // A graph is replayed whenever its owner says, and can wait for nothing outside it.
  if (device && device->is_capturing(request.stream)) others.clear();
  for (runtime::Stream other : others) device->order(other, request.stream);
  launch_in_view(variant, request);
  for (runtime::Stream other : others) device->order(request.stream, other);
}

}  // namespace tegula::python
