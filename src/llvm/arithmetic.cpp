#include "llvm/arithmetic.h"

#include "llvm/conversions.h"
#include "llvm/exponential.h"
#include "llvm/host_calls.h"
#include "llvm/vector_memory.h"
#include "support/error.h"

namespace tegula::llvm {
namespace {

using ir::Attr;
using ir::Opcode;
using ir::Rounding;
using ir::Scalar;

/// Never traps, whatever the divisor.
Reg quotient(Reg lhs, Reg rhs, bool is_signed) {
  Binary how = is_signed ? Binary::Div : Binary::UDiv;
  if (std::optional<int64_t> known = rhs.constant(); known && known != 0 && known != -1) return binary(how, lhs, rhs);
  Lane lane = lhs.lane();
  if (lhs.lanes() > 1 || rhs.lanes() > 1) {
    if (lane.bits > 32) return map_lanes({lhs, rhs}, [&](const Regs& in) { return quotient(in[0], in[1], is_signed); });
    // No instruction set divides vectors of integers, but the float quotient has enough bits to truncate exactly.
    Lane wide = float_lane(lane.bits <= 16 ? 32 : 64);
    Reg exact = lhs.to(wide, is_signed) / rhs.to(wide, is_signed);
    if (lane.bits == 32 && is_signed) {
      Reg least = lhs.like(INT32_MIN);
      return select(exact > INT32_MAX, least, exact.to(lane).frozen());
    }
    return exact.to_int(32, lane.bits < 32).frozen().to(lane);
  }
  if (lane.bits == 1) return lhs;
  if (!is_signed) return udiv(lhs, select(equal(rhs, 0), rhs.like(1), rhs));
  Reg is_awkward = compare(ir::Compare::ULe, rhs + 1, rhs.like(1));
  return select(is_awkward, lhs.like(0) - lhs, lhs / select(is_awkward, rhs.like(1), rhs));
}

Reg shift(Opcode code, Reg value, Reg amount) {
  int bits = value.lane().bits;
  Reg last = amount.like(bits - 1);
  Reg in_range = compare(ir::Compare::ULe, amount, last);
  if (code == Opcode::AShr) return value >> select(in_range, amount, last);
  if (in_range.constant() == 0) return value.like(0);
  return select(in_range, code == Opcode::Shl ? value << amount : lshr(value, amount), value.like(0));
}

Reg integer_op(Opcode code, const Regs& in) {
  switch (code) {
    case Opcode::Add: return in[0] + in[1];
    case Opcode::Sub: return in[0] - in[1];
    case Opcode::Mul: return in[0] * in[1];
    case Opcode::UMulHigh: {
      int bits = in[0].lane().bits;
      return lshr(in[0].to_int(2 * bits, false) * in[1].to_int(2 * bits, false), bits).to_int(bits);
    }
    case Opcode::SDiv:
    case Opcode::UDiv: return quotient(in[0], in[1], code == Opcode::SDiv);
    case Opcode::SRem:
    case Opcode::URem: return in[0] - quotient(in[0], in[1], code == Opcode::SRem) * in[1];
    case Opcode::And: return in[0] & in[1];
    case Opcode::Or: return in[0] | in[1];
    case Opcode::Xor: return in[0] ^ in[1];
    case Opcode::Shl:
    case Opcode::LShr:
    case Opcode::AShr: return shift(code, in[0], in[1]);
    case Opcode::SMin: return minimum(in[0], in[1]);
    case Opcode::SMax: return maximum(in[0], in[1]);
    case Opcode::UMin: return intrinsic("llvm.umin", in);
    case Opcode::UMax: return intrinsic("llvm.umax", in);
    case Opcode::PopCount: return intrinsic("llvm.ctpop", in);
    case Opcode::LeadingZeros: return intrinsic("llvm.ctlz", in, {in[0].emitter->boolean(false)});
    default: TEGULA_UNREACHABLE();
  }
}

Reg extremum(bool is_maximum, bool propagates_nan, Reg lhs, Reg rhs) {
  // The first choice is one instruction on x86, and gives rhs when either is NaN.
  Reg chosen = select(is_maximum ? lhs > rhs : lhs < rhs, lhs, rhs);
  return select(propagates_nan ? unequal(lhs, lhs) : unequal(rhs, rhs), lhs, chosen);
}

Reg float_remainder(Reg lhs, Reg rhs) {
  Lane lane = lhs.lane();
  auto by_call = [&] { return Regs{call_by_lane(lane.bits == 32 ? "fmodf" : "fmod", lane, {lhs, rhs})}; };
  if (lane.bits == 64) return by_call()[0];
  // In f64 a quotient below 2^28 never rounds up to a whole number, and its product with the divisor is exact.
  Reg dividend = lhs.to(float_lane(64)), divisor = rhs.to(float_lane(64)), quotient = dividend / divisor;
  Reg is_easy = (intrinsic("llvm.fabs", {quotient}) < (1 << 28)) & equal(divisor - divisor, 0);
  auto directly = [&] {
    Reg whole = quotient.to_int(32).to(float_lane(64));
    return Regs{intrinsic("llvm.copysign", {(dividend - whole * divisor).to(lane), lhs})};
  };
  return lhs.emitter->branch(all_lanes(is_easy), directly, by_call)[0];
}

/// On f32 or f64.
Reg wide_float_op(const ir::Op& op, const Regs& in) {
  static constexpr const char* round_names[] = {"llvm.roundeven", "llvm.trunc", "llvm.floor", "llvm.ceil"};
  switch (op.code) {
    case Opcode::FAdd: return in[0] + in[1];
    case Opcode::FSub: return in[0] - in[1];
    case Opcode::FMul: return in[0] * in[1];
    case Opcode::FDiv: return in[0] / in[1];
    case Opcode::FRem: return float_remainder(in[0], in[1]);
    case Opcode::Fma: return intrinsic("llvm.fma", in);
    case Opcode::FMin:
    case Opcode::FMax: return extremum(op.code == Opcode::FMax, op.get<bool>(Attr::PropagateNan), in[0], in[1]);
    case Opcode::Round: return intrinsic(round_names[op.get(Attr::Rounding)], in);
    case Opcode::Sqrt: return intrinsic("llvm.sqrt", in);
    case Opcode::Rsqrt: return in[0].like(1) / intrinsic("llvm.sqrt", in);
    case Opcode::Exp2: return exp2_of(in[0]);
    case Opcode::Exp: return exp_of(in[0]);
    default: TEGULA_UNREACHABLE();
  }
}

/// The sum of two f64, rounded to odd.
Reg sticky_sum(Reg lhs, Reg rhs) {
  Reg sum = lhs + rhs;
  Reg rhs_part = sum - lhs;
  Reg error = (lhs - (sum - rhs_part)) + (rhs - rhs_part);
  Reg bits = sum.bitcast(int_lane(64));
  Reg too_large = (bits ^ error.bitcast(int_lane(64))) < 0;
  Reg odd = (bits - too_large.to_int(64, false)) | 1;
  return select((error < 0) | (error > 0), odd, bits).bitcast(float_lane(64));
}

Reg float_op(const ir::Op& op, Scalar format, const Regs& operands) {
  if (op.code == Opcode::FNeg || op.code == Opcode::FAbs) {
    Reg bits = operands[0].bitcast(int_lane(bit_width(format)));
    int64_t sign = INT64_MIN >> (64 - bit_width(format));
    return (op.code == Opcode::FNeg ? bits ^ sign : bits & ~sign).bitcast(lane_of(format));
  }
  auto rounding = op.code == Opcode::Round ? Rounding::NearestEven : op.get<Rounding>(Attr::Rounding);
  bool is_small_fma = op.code == Opcode::Fma && bit_width(format) < 32;
  Regs in;
  for (Reg operand : operands) {
    in.push_back(widen(operand, format));
    if (rounding != Rounding::NearestEven || is_small_fma) in.back() = in.back().to(float_lane(64));
  }
  // Rounding twice in one direction is rounding once, and f32 has enough bits to round a 16-bit result twice.
  if (rounding != Rounding::NearestEven) return narrow(call_rounded(op.code, rounding, in), format, rounding);
  if (is_small_fma) return narrow(sticky_sum(in[0] * in[1], in[2]), format);
  return narrow(wide_float_op(op, in), format);
}

Reg cast(const ir::Op& op, Scalar from, Scalar to, Reg value) {
  auto rounding = op.get<Rounding>(Attr::Rounding);
  switch (op.code) {
    case Opcode::Trunc:
    case Opcode::SExt:
    case Opcode::ZExt: return value.to(lane_of(to), op.code == Opcode::SExt);
    case Opcode::FCast: return narrow(widen(value, from), to, rounding);
    case Opcode::SToF:
    case Opcode::UToF: return integer_to_float(value, op.code == Opcode::SToF, to, rounding);
    case Opcode::FToS:
    case Opcode::FToU: return float_to_integer(widen(value, from), bit_width(to), op.code == Opcode::FToS);
    case Opcode::Bitcast: return value.bitcast(lane_of(to));
    default: TEGULA_UNREACHABLE();
  }
}

}  // namespace

Reg apply_elementwise(const ir::Function& function, const ir::Op& op, const Regs& operands) {
  if (op.code == Opcode::Call) return call_math(function, op, operands);
  Scalar from = function.type(op.operands[0]).element, to = function.type(op.result()).element;
  switch (info(op.code).rule) {
    case ir::TypeRule::SameInteger: return integer_op(op.code, operands);
    case ir::TypeRule::SameFloat: return float_op(op, to, operands);
    case ir::TypeRule::Cast: return cast(op, from, to, operands[0]);
    case ir::TypeRule::Selection: return select(operands[0], operands[1], operands[2]);
    case ir::TypeRule::PointerOffset: return operands[0] + operands[1].to_int(64) * op.get(Attr::Scale);
    case ir::TypeRule::Comparison: {
      auto how = op.get<ir::Compare>(Attr::Compare);
      if (op.code == Opcode::ICmp) return compare(how, operands[0], operands[1]);
      return compare(how, widen(operands[0], from), widen(operands[1], from));
    }
    default: TEGULA_UNREACHABLE();
  }
}

Reg combine_floats(ir::Combine how, Scalar format, Reg lhs, Reg rhs) {
  lhs = widen(lhs, format);
  rhs = widen(rhs, format);
  return narrow(how == ir::Combine::FAdd ? lhs + rhs : extremum(how == ir::Combine::FMax, false, lhs, rhs), format);
}

}  // namespace tegula::llvm
