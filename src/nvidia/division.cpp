// Division by a constant as a product with its reciprocal, after Granlund and Montgomery (PLDI 1994). ptxas leaves this
// to its callers, and would spend a dozen instructions on 32 bits and a subroutine on 64.

#include "nvidia/instructions.h"

namespace tegula::nvidia {
namespace {

using ir::Opcode;
using Wide = unsigned __int128;

/// x / divisor is x * multiplier >> (width + shift).
struct Reciprocal {
  Wide multiplier;
  int shift;
};

/// The shortest one that is right for every x of `width` bits. A signed x has half the range, so it bears twice the
/// error.
Reciprocal reciprocal_of(uint64_t divisor, int width, bool is_signed) {
  for (int shift = 0;; ++shift) {
    Wide power = Wide{1} << (width + shift), multiplier = power / divisor + 1;
    if (multiplier * divisor - power <= Wide{1} << (shift + is_signed)) return {multiplier, shift};
  }
}

class Divider {
 public:
  Divider(Writer& out, Operand x) : out_(out), x_(out.in_register(x)), width_(x.width()) {}

  Operand unsigned_quotient(uint64_t divisor) {
    if (std::has_single_bit(divisor)) return shift(Opcode::LShr, x_, std::countr_zero(divisor));
    if (divisor >> (width_ - 1))
      return resize_integer(out_, compare(out_, ir::Compare::UGe, x_, number(divisor)), x_.type);
    Reciprocal reciprocal = reciprocal_of(divisor, width_, false);
    Operand high = apply(Opcode::UMulHigh, x_, number(reciprocal.multiplier));
    if (reciprocal.multiplier >> width_ == 0) return shift(Opcode::LShr, high, reciprocal.shift);
    // The multiplier has one bit too many, which stands for adding x; halving first keeps the sum in range.
    Operand half = apply(Opcode::Add, shift(Opcode::LShr, apply(Opcode::Sub, x_, high), 1), high);
    return shift(Opcode::LShr, half, reciprocal.shift - 1);
  }

  Operand signed_quotient(int64_t divisor) {
    if (divisor < 0) return apply(Opcode::Sub, number(0), quotient_toward_zero(-static_cast<uint64_t>(divisor)));
    return quotient_toward_zero(divisor);
  }

  Operand remainder(Operand quotient, uint64_t divisor) {
    return apply(Opcode::Sub, x_, apply(Opcode::Mul, quotient, number(divisor)));
  }

 private:
  Operand quotient_toward_zero(uint64_t divisor) {
    if (divisor == 1) return x_;
    if (std::has_single_bit(divisor)) {
      int bits = std::countr_zero(divisor);
      Operand bias_if_negative = shift(Opcode::LShr, shift(Opcode::AShr, x_, width_ - 1), width_ - bits);
      return shift(Opcode::AShr, apply(Opcode::Add, x_, bias_if_negative), bits);
    }
    Reciprocal reciprocal = reciprocal_of(divisor, width_, true);
    Operand high = out_.make(x_.type, typed("mul.hi", 's', width_), {x_, number(reciprocal.multiplier)});
    bool was_taken_as_negative = reciprocal.multiplier >> (width_ - 1) != 0;
    if (was_taken_as_negative) high = apply(Opcode::Add, high, x_);
    Operand floor = shift(Opcode::AShr, high, reciprocal.shift);
    return apply(Opcode::Add, floor, shift(Opcode::LShr, x_, width_ - 1));
  }

  Operand number(Wide bits) const { return Operand::constant(x_.type, static_cast<int64_t>(bits)); }
  Operand apply(Opcode code, Operand lhs, Operand rhs) { return integer_arithmetic(out_, code, Operands{lhs, rhs}); }
  Operand shift(Opcode code, Operand value, int bits) { return bits ? apply(code, value, number(bits)) : value; }

  Writer& out_;
  Operand x_;
  int width_;
};

}  // namespace

Operand divide_by_constant(Writer& out, Opcode code, Operand x, uint64_t divisor) {
  if (divisor == 0) return Operand::constant(x.type, 0);
  if (code == Opcode::URem && std::has_single_bit(divisor))
    return integer_arithmetic(out, Opcode::And,
                              Operands{x, Operand::constant(x.type, static_cast<int64_t>(divisor - 1))});
  Divider divider(out, x);
  bool is_signed = code == Opcode::SDiv || code == Opcode::SRem;
  Operand quotient =
      is_signed ? divider.signed_quotient(sign_extend(divisor, x.width())) : divider.unsigned_quotient(divisor);
  return code == Opcode::SDiv || code == Opcode::UDiv ? quotient : divider.remainder(quotient, divisor);
}

}  // namespace tegula::nvidia
