#include <cfloat>
#include <cmath>

#include "frontend/typing/kernel_builder.h"
#include "ir/float_formats.h"

namespace tegula::frontend {

using ir::Opcode;

std::string describe(const ir::Shape& shape) { return concat("[", join(shape, ", "), "]"); }

std::string KernelBuilder::describe(Tensor tensor) const {
  return concat(tensor.dtype, rank(tensor) == 0 ? "" : frontend::describe(shape(tensor)));
}

std::optional<Number> KernelBuilder::known_value(Tensor tensor) const {
  if (rank(tensor) != 0 || tensor.dtype.is_pointer() || tensor.dtype == float8e4b15) return std::nullopt;
  std::optional<uint64_t> bits = ir::constant_bits(ir.function(), tensor.value);
  if (!bits) return std::nullopt;
  if (tensor.dtype.is_bool()) return Number::of_bool(*bits != 0);
  if (tensor.dtype.is_float()) return Number::of_float(ir::decode_float(tensor.dtype.scalar(), *bits));
  if (tensor.dtype.is_unsigned()) return Number::of_int(*bits);
  return Number::of_int(*ir::constant_integer(ir.function(), tensor.value));
}

DType KernelBuilder::natural_dtype(const Number& number) {
  if (number.kind == Number::Kind::Bool) return int1;
  if (number.is_float()) {
    double size = std::fabs(number.real);
    return std::isfinite(size) && size != 0 && (size < FLT_MIN || size > FLT_MAX) ? float64 : float32;
  }
  Int128 n = number.integer;
  if (n >= INT32_MIN && n <= INT32_MAX) return int32;
  if (n >= 0 && n <= UINT32_MAX) return uint32;
  if (n >= INT64_MIN && n <= INT64_MAX) return int64;
  if (n >= 0 && n <= UINT64_MAX) return uint64;
  reject("the constant ", number, " does not fit in 64 bits");
}

Tensor KernelBuilder::constant(const ir::Shape& shape, const Number& number, DType dtype) {
  if (dtype == float8e4b15) return cast(constant(shape, number, float32), dtype);
  ir::Type type(dtype.scalar(), shape);
  if (dtype.is_float()) return {ir.floating(type, number.as_double()), dtype};
  if (dtype.is_bool()) return {ir.constant(type, number.truth()), dtype};
  if (number.is_float() && !(std::fabs(number.real) < 0x1p64))
    reject("the constant ", number, " has no value in ", dtype);
  return {
      ir.constant(type, static_cast<uint64_t>(number.is_float() ? static_cast<Int128>(number.real) : number.integer)),
      dtype};
}

Tensor KernelBuilder::tensor(const Operand& operand) {
  return operand.is_constant() ? constant({}, operand.number, natural_dtype(operand.number)) : operand.tensor;
}

Tensor KernelBuilder::full(const ir::Shape& to, const Operand& value, DType dtype) {
  if (value.is_constant()) return constant(to, value.number, dtype);
  if (ir::element_count(shape(value.tensor)) != 1)
    reject("a tile is filled with one value, not with ", describe(value.tensor), "; use tl.broadcast_to");
  return broadcast_to(cast(reshape(value.tensor, {}), dtype), to);
}

Tensor KernelBuilder::cast(Tensor input, DType to, ir::Rounding rounding) {
  DType from = input.dtype;
  if (from == to) return input;
  auto convert = [&](Opcode code, ir::Attributes attributes = {}) {
    return Tensor{ir.cast(code, input.value, to.scalar(), std::move(attributes)), to};
  };
  if ((from.is_pointer() && to.is_float()) || (from.is_float() && to.is_pointer()))
    reject("cannot convert ", from, " to ", to);
  if (from.is_pointer() && to.is_pointer()) return {input.value, to};
  if (from.is_pointer()) return cast(bitcast(input, uint64), to);
  if (to.is_pointer()) return bitcast(cast(input, int64), to);

  if (from == float8e4b15) return cast(widen_bias_15(input), to, rounding);
  if (to == float8e4b15) return narrow_to_bias_15(input, rounding);
  if (from.is_float() && to.is_float()) return convert(Opcode::FCast, {{ir::Attr::Rounding, rounding}});
  if (from.is_float8() || to.is_float8()) return cast(cast(input, float32), to, rounding);
  if (to.is_bool()) return {ir.compare(ir::Compare::Ne, input.value, zeros(shape(input), from).value), to};
  if (from.is_integer() && to.is_integer()) return {ir.resize(input.value, to.scalar(), from.is_signed()), to};
  if (from.is_bool()) return cast(cast(input, uint32), to);
  if (from.is_integer())
    return convert(from.is_signed() ? Opcode::SToF : Opcode::UToF, {{ir::Attr::Rounding, rounding}});
  if (to.bits() < 32) return cast(cast(input, int32), to);
  return convert(to.is_signed() ? Opcode::FToS : Opcode::FToU);
}

Tensor KernelBuilder::widen_bias_15(Tensor input) {
  // The bias is float16's. Extending the sign puts a copy of it where float16 has one more bit of exponent.
  Tensor shifted = binary(Operator::Shl, cast(bitcast(input, int8), int16), 7);
  return bitcast(binary(Operator::And, shifted, ~0x4000), float16);
}

Tensor KernelBuilder::narrow_to_bias_15(Tensor input, ir::Rounding rounding) {
  // As e4m3 with its bias of 7, the same bits are 2^8 times as large, and the largest value is the same code.
  Tensor scaled = binary(Operator::Mul, cast(input, input.dtype == float64 ? float64 : float32), 256);
  return bitcast(cast(scaled, float8e4nv, rounding), float8e4b15);
}

Tensor KernelBuilder::bitcast(Tensor input, DType to) {
  DType from = input.dtype;
  if (from.bits() != to.bits())
    reject("cannot bitcast ", from, " (", from.bits(), " bits) to ", to, " (", to.bits(),
           " bits): the widths must agree");
  if ((from.is_pointer() && to.is_float()) || (from.is_float() && to.is_pointer())) input = bitcast(input, int64);
  return {ir.cast(Opcode::Bitcast, input.value, to.scalar()), to};
}

ir::Value KernelBuilder::condition(Tensor input, std::string_view user) {
  if (ir::element_count(shape(input)) != 1)
    reject(user, " needs a scalar condition, not ", describe(input),
           "; choose element by element with tl.where, or reduce the tile first");
  return cast(reshape(input, {}), int1).value;
}

}  // namespace tegula::frontend
