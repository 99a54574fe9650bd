#include "bindings/launch_key.h"

#include <bit>

#include "support/error.h"

namespace tegula::python {
namespace {

using frontend::DType;
using runtime::Assumption;

/// Starts each item of a key. Together with its payload, it says how many words follow.
enum class Tag : uint8_t { Runtime, Descriptor, Tuple, None, Boolean, Integer, Real, Sequence, Wrapper, Object };

uint64_t tagged(Tag tag, uint64_t payload = 0) { return payload << 8 | static_cast<uint8_t>(tag); }
uint64_t tagged(Tag tag, DType dtype) { return tagged(tag, std::bit_cast<uint32_t>(dtype)); }

/// As in a signature: `i32`, `*fp16`, `*kbf16`.
std::string spelling_of(DType dtype) {
  if (dtype.is_pointer()) return concat(dtype.is_const ? "*k" : "*", spelling_of(dtype.pointee()));
  return dtype.is_integer() ? concat(dtype.is_signed() ? "i" : "u", dtype.bits()) : concat(dtype);
}

/// Makes a list that holds itself an exception, not the end of the stack.
class Nesting {
 public:
  Nesting() {
    if (Py_EnterRecursiveCall(" while reading a kernel's argument") != 0) throw nb::python_error();
  }
  Nesting(const Nesting&) = delete;
  Nesting& operator=(const Nesting&) = delete;
  ~Nesting() { Py_LeaveRecursiveCall(); }
};

}  // namespace

void ArgumentReader::add_constant(nb::handle value) {
  PyObject* object = value.ptr();
  if (PyLong_CheckExact(object)) {
    int overflow = 0;
    int64_t number = PyLong_AsLongLongAndOverflow(object, &overflow);
    if (overflow == 0) return key_.append({{tagged(Tag::Integer), static_cast<uint64_t>(number)}});
  }
  if (value.is_none()) return add_word(tagged(Tag::None));
  if (PyBool_Check(object)) return add_word(tagged(Tag::Boolean, object == Py_True));
  if (PyFloat_CheckExact(object))
    return key_.append({{tagged(Tag::Real), std::bit_cast<uint64_t>(PyFloat_AS_DOUBLE(object))}});

  Nesting nesting;
  if (PyTuple_Check(object) || PyList_Check(object)) {
    key_.append({{tagged(Tag::Sequence, nb::len(value)), constants_.number_of(value.type())}});
    for (nb::handle item : value) add_constant(item);
  } else if (class_of(value).category == Category::Wrapper) {
    add_word(tagged(Tag::Wrapper));
    add_constant(value.attr("value"));
  } else {
    key_.append({{tagged(Tag::Object), constants_.number_of(value)}});
  }
}

void ArgumentReader::read(const Parameter& parameter, nb::handle value) {
  if (parameter.is_constexpr)
    add_constant(value);
  else
    read_runtime(parameter, value);
}

void ArgumentReader::read_runtime(const Parameter& parameter, nb::handle value) {
  PyObject* object = value.ptr();
  if (PyLong_CheckExact(object)) return add_scalar(parameter, value, natural_type(value));
  if (PyFloat_CheckExact(object)) return add_scalar(parameter, value, frontend::float32);
  if (PyBool_Check(object)) return add_scalar(parameter, value, frontend::int1);
  if (PyTuple_Check(object)) {
    Nesting nesting;
    key_.append({{tagged(Tag::Tuple, nb::len(value)), constants_.number_of(value.type())}});
    for (nb::handle item : nb::borrow<nb::tuple>(value)) read_runtime(parameter, item);
    return;
  }
  ClassInfo info = value.is_none() ? ClassInfo{Category::Wrapper} : class_of(value);
  switch (info.category) {
    case Category::Boolean: return add_scalar(parameter, value, frontend::int1);
    case Category::Integer: return add_scalar(parameter, value, natural_type(value));
    case Category::Real: return add_scalar(parameter, value, frontend::float32);
    case Category::Descriptor: return add_descriptor(value);
    case Category::Wrapper:
    case Category::Function:
      if (spellings) spellings.attr("append")("constexpr");
      return add_constant(value);
    case Category::Exchanged:
    case Category::Buffer:
    case Category::Other: break;
  }
  std::optional<Array> array = read_array(value, info);
  if (!array)
    fail(ErrorKind::Argument, "a ", type_name_of(value),
         " is not a number, an array or a tuple of those; annotate the parameter with tl.constexpr to pass it");
  if (parameter.annotation && !parameter.annotation->is_pointer())
    fail(ErrorKind::Argument, "expected a scalar of ", *parameter.annotation, ", not an array");
  operands.add_array(value, *array);
  add_leaf(parameter, parameter.annotation.value_or(array->element.pointer(parameter.is_const)), false);
}

void ArgumentReader::add_scalar(const Parameter& parameter, nb::handle value, DType natural) {
  DType dtype = parameter.annotation.value_or(natural);
  operands.add_scalar(scalar_bits(value, dtype));
  add_leaf(parameter, dtype, !parameter.annotation);
}

void ArgumentReader::add_leaf(const Parameter& parameter, DType dtype, bool may_be_one) {
  uint64_t bits = operands.words.back();
  Assumption known = Assumption::Nothing;
  if (parameter.specializes && !dtype.is_float() && !dtype.is_bool()) {
    if (may_be_one && bits == 1)
      known = Assumption::EqualsOne;
    else if (parameter.specializes_on_alignment)
      known = runtime::alignment_of(bits);
  }
  known_.push_back(known);
  add_word(tagged(Tag::Runtime, dtype));
  if (spellings) spellings.attr("append")(spelling_of(dtype).c_str());
}

void ArgumentReader::add_descriptor(nb::handle value) {
  DescriptorType type = operands.add_descriptor(value);
  known_.resize(operands.words.size(), Assumption::Nothing);
  // Boxes are stored in whole chunks, so it matters where the rows end.
  size_t last_extent = known_.size() - type.block_shape.size() - 1;
  known_[last_extent] = runtime::alignment_of(operands.words[last_extent]);
  key_.append({{tagged(Tag::Descriptor, type.element), type.block_shape.size(), uint64_t{type.pads_with_nan},
                uint64_t{type.rounds_to_tf32}}});
  for (int32_t extent : type.block_shape) add_word(extent);
  if (spellings)
    spellings.attr("append")(concat("tensordesc<", spelling_of(type.element), "[", join(type.block_shape, ", "), "]",
                                    type.pads_with_nan ? ", nan" : "", type.rounds_to_tf32 ? ", tf32>" : ">")
                                 .c_str());
}

void ArgumentReader::omit_ones(std::span<const Assumption> assumed) {
  size_t kept = 0;
  for (size_t i = 0; i < assumed.size(); ++i) {
    if (assumed[i] == Assumption::EqualsOne) continue;
    operands.words[kept] = operands.words[i];
    operands.sources[kept++] = operands.sources[i];
  }
  operands.words.resize(kept);
  operands.sources.resize(kept);
}

}  // namespace tegula::python
