#include "bindings/operands.h"

#include <bit>

#include "ir/float_formats.h"
#include "runtime/descriptors.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::python {
namespace {

using frontend::DType;

/// An integer from -2^63 to 2^64 - 1.
struct WideInteger {
  uint64_t bits;
  bool above_signed_range;
};

WideInteger read_integer(nb::handle object) {
  if (!PyLong_CheckExact(object.ptr()) && !PyIndex_Check(object.ptr()))
    fail(ErrorKind::Argument, "expected an integer, not ", type_name_of(object));
  int overflow = 0;
  int64_t number = PyLong_AsLongLongAndOverflow(object.ptr(), &overflow);
  if (number == -1 && PyErr_Occurred()) throw nb::python_error();
  if (overflow == 0) return {static_cast<uint64_t>(number), false};
  uint64_t bits = PyLong_AsUnsignedLongLong(checked(PyNumber_Index(object.ptr())).ptr());
  if (!PyErr_Occurred()) return {bits, true};
  PyErr_Clear();
  fail(ErrorKind::Argument, nb::str(object).c_str(), " does not fit 64 bits");
}

SmallVector<int64_t, ir::max_tensor_rank> read_integers(nb::handle sequence, const char* what) {
  nb::object items = nb::steal(PySequence_Fast(sequence.ptr(), ""));
  if (!items) {
    PyErr_Clear();
    fail(ErrorKind::Argument, what, " must be a sequence of integers, not ", type_name_of(sequence));
  }
  SmallVector<int64_t, ir::max_tensor_rank> numbers;
  for (Py_ssize_t i = 0; i < PySequence_Fast_GET_SIZE(items.ptr()); ++i) {
    PyObject* item = PySequence_Fast_GET_ITEM(items.ptr(), i);
    if (!PyLong_CheckExact(item) && !PyIndex_Check(item))
      fail(ErrorKind::Argument, what, " must hold integers, but item ", i, " is a ", type_name_of(item));
    WideInteger number = read_integer(item);
    numbers.push_back(number.above_signed_range ? INT64_MAX : static_cast<int64_t>(number.bits));
  }
  return numbers;
}

}  // namespace

DType natural_type(nb::handle integer) {
  WideInteger number = read_integer(integer);
  if (number.above_signed_range) return frontend::uint64;
  return sign_extend(number.bits, 32) == static_cast<int64_t>(number.bits) ? frontend::int32 : frontend::int64;
}

uint64_t scalar_bits(nb::handle number, DType dtype) {
  if (dtype.is_bool()) {
    int truth = PyObject_IsTrue(number.ptr());
    if (truth < 0) throw nb::python_error();
    return truth;
  }
  if (dtype.is_float()) {
    double real = PyFloat_AsDouble(number.ptr());
    if (real == -1 && PyErr_Occurred()) {
      PyErr_Clear();
      fail(ErrorKind::Argument, "expected a number for ", dtype, ", not ", type_name_of(number));
    }
    return dtype == frontend::float32 ? std::bit_cast<uint32_t>(static_cast<float>(real))
                                      : ir::encode_float(dtype.scalar(), real);
  }
  // Either reading of the bits may fit, so that a mask can be given as -1 or as 0xFFFFFFFF.
  WideInteger integer = read_integer(number);
  int width = dtype.bits();
  uint64_t bits = low_bits(integer.bits, width);
  bool fits_signed = !integer.above_signed_range && sign_extend(bits, width) == static_cast<int64_t>(integer.bits);
  if (bits != integer.bits && !fits_signed) fail(ErrorKind::Argument, nb::str(number).c_str(), " does not fit ", dtype);
  return bits;
}

ir::Grid read_grid(nb::handle grid) {
  auto extents = read_integers(grid, "the grid");
  if (extents.empty() || extents.size() > 3)
    fail(ErrorKind::Argument, "the grid must have 1 to 3 extents, not ", extents.size());
  ir::Grid whole{1, 1, 1};
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] < 0 || extents[axis] > INT32_MAX)
      fail(ErrorKind::Argument, "the grid's extents must be from 0 to ", INT32_MAX, ", not (", join(extents, ", "),
           ")");
    whole[axis] = static_cast<uint32_t>(extents[axis]);
  }
  return whole;
}

void Operands::add_array(nb::handle object, const Array& array) {
  if ((array.address & (ir::byte_width(array.element.scalar()) - 1)) != 0)
    fail(ErrorKind::Argument, "the array's address is not a multiple of the size of ", array.element);
  words.push_back(array.address);
  sources.push_back({object.ptr(), array.place, array.read_only});
  if (array.place >= 0 && !gpu_array_) {
    gpu_array_ = array;
    place_ = array.place;
  } else if (array.place >= 0 && array.place != place_) {
    place_ = runtime::current_gpu();  // Of several GPUs, the current one reaches into the others.
  } else if (array.place == on_host && place_ == nowhere) {
    place_ = on_host;
  }
}

DescriptorType Operands::add_descriptor(nb::handle descriptor) {
  nb::object base = descriptor.attr("base");
  std::optional<Array> array = read_array(base, class_of(base));
  if (!array) fail(ErrorKind::Argument, "a descriptor's base must be an array, not ", type_name_of(base));
  auto shape = read_integers(descriptor.attr("shape"), "a descriptor's shape");
  auto strides = read_integers(descriptor.attr("strides"), "a descriptor's strides");
  auto block = read_integers(descriptor.attr("block_shape"), "a descriptor's block shape");

  // Descriptors may be changed after they are made, so what the code relies on is checked here.
  DescriptorType type{array->element, {}, std::string_view(nb::str(descriptor.attr("padding")).c_str()) == "nan"};
  type.rounds_to_tf32 = nb::getattr(descriptor, "round_f32_to_tf32", nb::none()).is(nb::bool_(true));
  runtime::check_descriptor(type.element, array->address, shape, strides, block, type.rounds_to_tf32);
  for (int64_t extent : block) type.block_shape.push_back(static_cast<int32_t>(extent));

  if (!kept_) kept_ = nb::list();
  nb::borrow<nb::list>(kept_).append(base);
  add_array(base, *array);
  for (int64_t extent : shape) add_scalar(extent);
  for (int64_t stride : strides) add_scalar(stride);
  return type;
}

int Operands::place() {
  if (place_ == nowhere) {
    place_ = nb::cast<int>(helper("current_place")());
    default_stream_ = nb::cast<runtime::Stream>(helper("current_stream")(place_));
  }
  return place_;
}

runtime::Device& device_at(int place) { return place >= 0 ? runtime::gpu_device(place) : runtime::host_device(); }

}  // namespace tegula::python
