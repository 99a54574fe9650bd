#include <algorithm>
#include <tuple>

#include "frontend/typing/kernel_builder.h"

namespace tegula::frontend {
namespace {

using ir::Compare;
using ir::Opcode;

int kind_of(DType dtype) { return dtype.is_bool() ? 0 : dtype.is_integer() ? 1 : 2; }

DType promote(DType a, DType b, bool divides) {
  auto either = [&](DType dtype) { return a == dtype || b == dtype; };
  if (either(float64)) return float64;
  if (either(float32)) return float32;
  if (either(float16)) return divides ? float32 : float16;
  if (either(bfloat16)) return a == b && !divides ? bfloat16 : float32;
  if (a.is_float8() && b.is_float8()) return a == b ? a : float16;
  if (!a.is_integer() || !b.is_integer()) reject(a, " and ", b, " have no common type; convert one with .to()");
  // Tests written for Triton match this wording, and that for bitwise operators on floats.
  if (divides && a.is_signed() != b.is_signed())
    reject("Cannot use division on ", a, " and ", b, " because they have different signedness; convert one with .to()");
  return promote_integers(a, b);
}

bool fits(Int128 number, DType dtype) {
  Int128 limit = Int128{1} << (dtype.bits() - dtype.is_signed());
  return number < limit && number >= (dtype.is_signed() ? -limit : 0);
}

Opcode integer_opcode(Operator op, bool is_signed) {
  switch (op) {
    case Operator::Add: return Opcode::Add;
    case Operator::Sub: return Opcode::Sub;
    case Operator::Mul: return Opcode::Mul;
    case Operator::FloorDiv: return is_signed ? Opcode::SDiv : Opcode::UDiv;
    case Operator::Mod: return is_signed ? Opcode::SRem : Opcode::URem;
    case Operator::Shl: return Opcode::Shl;
    case Operator::Shr: return is_signed ? Opcode::AShr : Opcode::LShr;
    case Operator::And: return Opcode::And;
    case Operator::Or: return Opcode::Or;
    case Operator::Xor: return Opcode::Xor;
    default: TEGULA_UNREACHABLE();
  }
}

Opcode float_opcode(Operator op, DType dtype) {
  switch (op) {
    case Operator::Add: return Opcode::FAdd;
    case Operator::Sub: return Opcode::FSub;
    case Operator::Mul: return Opcode::FMul;
    case Operator::Div: return Opcode::FDiv;
    case Operator::Mod: return Opcode::FRem;
    case Operator::FloorDiv: reject("'//' needs integers, not ", dtype, "; write tl.floor(x / y)");
    default:
      reject("invalid operands of type ", dtype, " for '", spelling(op),
             "', which needs integers; to reach the bits, use .to(..., bitcast=True)");
  }
}

}  // namespace

DType promote_integers(DType a, DType b) {
  if (a.bits() != b.bits()) return a.bits() > b.bits() ? a : b;
  return a.is_unsigned() ? a : b;
}

std::pair<Tensor, Tensor> KernelBuilder::unify(const Operand& lhs, const Operand& rhs, bool divides) {
  auto dtype_of = [](const Operand& x) { return x.is_constant() ? natural_dtype(x.number) : x.tensor.dtype; };
  auto shape_of = [&](const Operand& x) { return x.is_constant() ? ir::Shape() : shape(x.tensor); };
  DType a = dtype_of(lhs);
  DType b = dtype_of(rhs);
  if (lhs.is_constant() != rhs.is_constant()) {
    auto [open, fixed] = lhs.is_constant() ? std::tie(a, b) : std::tie(b, a);
    if (!fixed.is_pointer() && kind_of(open) <= kind_of(fixed)) open = fixed;
  }
  bool same_pointee = a.is_pointer() && b.is_pointer() && a.pointee() == b.pointee();
  DType dtype = same_pointee ? a.pointee().pointer(a.is_const || b.is_const) : DType{};
  if (!same_pointee) {
    if (a.is_pointer() || b.is_pointer()) reject(a, " and ", b, " have no common type; convert one with .to()");
    dtype = promote(a, b, divides);
  }

  ir::Shape common = common_shape(shape_of(lhs), shape_of(rhs));
  auto convert = [&](const Operand& x) {
    if (!x.is_constant()) return broadcast_to(cast(x.tensor, dtype), common);
    if (dtype.is_integer() && !fits(x.number.integer, dtype))
      reject("the constant ", x.number, " is out of range for ", dtype, "; convert the other operand with .to() first");
    return constant(common, x.number, dtype);
  };
  return {convert(lhs), convert(rhs)};
}

Tensor KernelBuilder::apply(Opcode code, const Tensors& operands, ir::Attributes attributes) {
  DType dtype = operands[0].dtype;
  // The IR has no arithmetic on 8-bit floats.
  DType working = dtype.is_float8() ? float32 : dtype;
  ir::Values values;
  for (Tensor operand : operands) values.push_back(cast(operand, working).value);
  // The builder folds only precise ops. What is constant here is so in every code of the kernel, so it may be exact.
  auto is_constant = [&](ir::Value value) { return ir::constant_bits(ir.function(), value).has_value(); };
  if (ir::info(code).ulps != 0 && std::ranges::all_of(values, is_constant)) attributes.set({ir::Attr::Precise, 1});
  return cast({ir.apply(code, values, std::move(attributes)), working}, dtype);
}

Tensor KernelBuilder::binary(Operator op, const Operand& lhs, const Operand& rhs) {
  if (is_comparison(op)) return compare(op, lhs, rhs);
  if (op > Operator::Xor || op == Operator::MatMul || op == Operator::Pow)
    reject("'", spelling(op), "' is not defined on tensors", op == Operator::MatMul ? "; use tl.dot" : "");

  bool left_pointer = lhs.tensor.dtype.is_pointer();
  if (left_pointer && (op == Operator::Add || op == Operator::Sub))
    return offset_pointer(lhs.tensor, tensor(rhs), op == Operator::Sub);
  if (rhs.tensor.dtype.is_pointer() && op == Operator::Add) return offset_pointer(rhs.tensor, tensor(lhs), false);
  if (left_pointer || rhs.tensor.dtype.is_pointer())
    reject("'", spelling(op), "' is not defined on ", describe(tensor(lhs)), " and ", describe(tensor(rhs)),
           "; load from the pointer, or convert it with .to(tl.int64)");

  auto [a, b] = unify(lhs, rhs, op == Operator::Div || op == Operator::FloorDiv || op == Operator::Mod);
  if (op == Operator::Div && a.dtype.is_integer()) {
    a = cast(a, float32);
    b = cast(b, float32);
  }
  if (a.dtype.is_float()) return apply(float_opcode(op, a.dtype), {a, b});
  bool is_signed = op == Operator::Shr && !lhs.is_constant() ? lhs.tensor.dtype.is_signed() : a.dtype.is_signed();
  return apply(integer_opcode(op, is_signed), {a, b});
}

Tensor KernelBuilder::offset_pointer(Tensor pointer, Tensor offset, bool backward) {
  if (!offset.dtype.is_integer())
    reject("a pointer's offset must be an integer, not ", describe(offset), "; convert it with .to(tl.int64)");
  offset = cast(offset, offset.dtype.bits() == 64 || offset.dtype == uint32 ? int64 : int32);
  if (backward) offset = unary(Operator::Negate, offset);
  ir::Shape common = common_shape(shape(pointer), shape(offset));
  int scale = ir::byte_width(pointer.dtype.pointee().scalar());
  return {ir.add_ptr(broadcast_to(pointer, common).value, broadcast_to(offset, common).value, scale), pointer.dtype};
}

Tensor KernelBuilder::compare(Operator op, const Operand& lhs, const Operand& rhs) {
  if (op >= Operator::Lt && tensor(lhs).dtype.is_pointer() != tensor(rhs).dtype.is_pointer())
    reject("'", spelling(op), "' is not defined on ", describe(tensor(lhs)), " and ", describe(tensor(rhs)),
           "; load from the pointer, or pass the kernel a number instead of an array");
  auto comparable = [&](const Operand& operand) {
    Tensor x = tensor(operand);
    return x.dtype.is_pointer() ? cast(x, uint64) : x.dtype.is_float8() ? cast(x, float16) : x;
  };
  Tensor left = comparable(lhs);
  auto [a, b] = unify(left, comparable(rhs));
  int how = static_cast<int>(op) - static_cast<int>(Operator::Eq);
  if (a.dtype.is_unsigned() && op >= Operator::Lt)
    how += static_cast<int>(Compare::ULt) - static_cast<int>(Compare::Lt);
  return {ir.compare(static_cast<Compare>(how), a.value, b.value), int1};
}

void KernelBuilder::assert_no_overflow(Operator op, const Operand& lhs, const Operand& rhs, Tensor result) {
  DType dtype = result.dtype;
  if (op != Operator::Add && op != Operator::Sub && op != Operator::Mul) return;
  if (!dtype.is_integer() || dtype.is_bool() || dtype.bits() == 64) return;
  auto [a, b] = unify(lhs, rhs);
  Tensor fits = binary(Operator::Eq, binary(op, cast(a, int64), cast(b, int64)), cast(result, int64));
  ir.emit(ir::Opcode::Assert, {fits.value}, {}, concat("'", spelling(op), "' overflows ", dtype));
}

Tensor KernelBuilder::unary(Operator op, Tensor input) {
  if (op == Operator::Not) return {ir.logical_not(cast(input, int1).value), int1};
  if (input.dtype.is_pointer() || (op == Operator::Invert && input.dtype.is_float()))
    reject("unary '", spelling(op), "' is not defined on ", describe(input));
  if (op == Operator::Plus) return input;
  if (op == Operator::Invert) return {ir.apply_constant(Opcode::Xor, input.value, -1), input.dtype};
  if (input.dtype.is_float()) return apply(Opcode::FNeg, {input});
  return apply(Opcode::Sub, {zeros(shape(input), input.dtype), input});
}

Tensor KernelBuilder::where(Tensor condition, const Operand& if_true, const Operand& if_false) {
  auto [a, b] = unify(if_true, if_false);
  Tensor all[] = {cast(condition, int1), a, b};
  broadcast_together(all);
  return {ir.select(all[0].value, all[1].value, all[2].value), a.dtype};
}

Tensor KernelBuilder::extremum(bool greatest, Tensor lhs, Tensor rhs, bool propagate_nan) {
  auto widened = [&](Tensor x) { return x.dtype == bfloat16 ? cast(x, float32) : x; };
  lhs = widened(lhs);
  auto [a, b] = unify(lhs, widened(rhs));
  if (a.dtype.is_pointer()) reject("pointers have no minimum or maximum; convert them with .to(tl.int64)");
  if (a.dtype.is_float())
    return apply(greatest ? Opcode::FMax : Opcode::FMin, {a, b}, {{ir::Attr::PropagateNan, propagate_nan}});
  if (a.dtype.is_signed()) return apply(greatest ? Opcode::SMax : Opcode::SMin, {a, b});
  return apply(greatest ? Opcode::UMax : Opcode::UMin, {a, b});
}

Tensor KernelBuilder::abs(Tensor input) {
  if (input.dtype.is_pointer()) reject("a pointer has no absolute value");
  if (input.dtype.is_float8()) return bitcast(binary(Operator::And, bitcast(input, int8), 0x7F), input.dtype);
  if (input.dtype.is_float()) return apply(Opcode::FAbs, {input});
  return input.dtype.is_signed() ? apply(Opcode::SMax, {input, unary(Operator::Negate, input)}) : input;
}

}  // namespace tegula::frontend
