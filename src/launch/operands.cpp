#include "launch/operands.h"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "ir/float_formats.h"
#include "support/error.h"

namespace tegula::launch {

void refuse_type(const Operand& operand, DType dtype) {
  fail(ErrorKind::Argument, "expected ", spell(dtype), ", not ", spell(operand));
}

void check_elements(const Array& array, DType dtype) {
  DType given = array.element;
  auto refuse = [&] { refuse_type({.dtype = given.pointer(), .kind = Operand::Array}, dtype); };
  if (!dtype.is_pointer()) refuse();
  // Array libraries have no element type for addresses, and often none for narrow floats.
  DType wanted = dtype.pointee();
  bool holds_bits = given.is_integer() && given.bits() == wanted.bits() && (wanted.is_pointer() || wanted.is_float8());
  if (given != wanted && !holds_bits) refuse();
}

void add_descriptor(Operands& operands, const Descriptor& descriptor) {
  const auto& [base, shape, strides, block, pads_with_nan, rounds_to_tf32] = descriptor;
  size_t rank = shape.size();
  if (rank == 0 || rank > ir::max_tensor_rank || strides.size() != rank || block.size() != rank)
    fail(ErrorKind::Argument, "a descriptor needs 1 to 5 extents, and as many strides and block extents");
  if (strides.back() != 1) fail(ErrorKind::Argument, "a descriptor's last stride must be 1, not ", strides.back());
  if (rounds_to_tf32 && base.element != frontend::float32)
    fail(ErrorKind::Argument, "round_f32_to_tf32 needs a descriptor of fp32, not of ", base.element);
  uint64_t offsets = base.address;
  for (size_t axis = 0; axis < rank; ++axis) {
    if (shape[axis] > INT32_MAX)
      fail(ErrorKind::Argument, "a descriptor made on the host cannot have shape [", join(shape, ", "),
           "]: its extents must be under 2^31; split the axis, or use tl.make_tensor_descriptor in the kernel");
    if (shape[axis] < 0 || block[axis] <= 0 || block[axis] > INT32_MAX)
      fail(ErrorKind::Argument, "a descriptor cannot have shape [", join(shape, ", "), "] and block shape [",
           join(block, ", "), "]");
    if (axis + 1 < rank) offsets |= static_cast<uint64_t>(strides[axis]) * ir::byte_width(base.element.scalar());
  }
  if (offsets % 16 != 0)
    fail(ErrorKind::Argument, "a descriptor's base and outer strides must be multiples of 16 bytes");

  add_array(operands, base, base.element.pointer());
  for (int64_t extent : shape) operands.push_back({.bits = static_cast<uint64_t>(extent), .dtype = frontend::int32});
  for (int64_t stride : strides) operands.push_back({.bits = static_cast<uint64_t>(stride), .dtype = frontend::int64});
}

std::optional<uint64_t> word_of(const Operand& operand, DType dtype) {
  if (dtype.is_pointer()) return operand.bits;
  auto integer = static_cast<int64_t>(operand.bits);
  bool is_large = operand.kind == Operand::LargeInteger;
  if (dtype.is_float() || dtype.is_bool()) {
    double real = operand.kind == Operand::Real ? std::bit_cast<double>(operand.bits)
                  : is_large                    ? static_cast<double>(operand.bits)
                                                : static_cast<double>(integer);
    if (dtype.is_bool()) return real != 0;
    return dtype == frontend::float32 ? std::bit_cast<uint32_t>(static_cast<float>(real))
                                      : ir::encode_float(dtype.scalar(), real);
  }
  uint64_t word = low_bits(operand.bits, dtype.bits());
  bool fits_signed = !is_large && sign_extend(word, dtype.bits()) == integer;
  bool fits_unsigned = word == operand.bits && (integer >= 0 || is_large);
  bool fits = dtype.is_signed() ? fits_signed : fits_unsigned || (fits_signed && operand.is_untyped);
  return fits ? std::optional(word) : std::nullopt;
}

ir::Grid grid_of(std::string_view kernel, std::span<const int64_t> extents) {
  if (extents.empty() || extents.size() > 3)
    fail(ErrorKind::Argument, kernel, ": the grid must have 1 to 3 extents, not ", extents.size());
  ir::Grid grid{1, 1, 1};
  for (size_t axis = 0; axis < extents.size(); ++axis) {
    if (extents[axis] < 0 || extents[axis] > INT32_MAX)
      fail(ErrorKind::Argument, kernel, ": the grid's extents must be from 0 to ", INT32_MAX, ", not (",
           join(extents, ", "), ")");
    grid[axis] = static_cast<uint32_t>(extents[axis]);
  }
  return grid;
}

std::string spell(DType dtype) {
  if (dtype.is_pointer()) return concat(dtype.is_const ? "*k" : "*", spell(dtype.pointee()));
  return dtype.is_integer() ? concat(dtype.is_signed() ? "i" : "u", dtype.bits()) : concat(dtype);
}

std::string spell_real(double real) {
  char digits[32];
  std::snprintf(digits, sizeof digits, "%.15g", real);
  if (std::strtod(digits, nullptr) != real) std::snprintf(digits, sizeof digits, "%.17g", real);
  return concat(digits, std::strpbrk(digits, ".en") ? "" : ".0");
}

std::string spell(const Operand& operand) {
  switch (operand.kind) {
    case Operand::Boolean: return operand.bits != 0 ? "True" : "False";
    case Operand::Integer: return concat(static_cast<int64_t>(operand.bits));
    case Operand::LargeInteger: return concat(operand.bits);
    case Operand::Real: return spell_real(std::bit_cast<double>(operand.bits));
    case Operand::Array: break;
  }
  return spell(operand.dtype);
}

}  // namespace tegula::launch
