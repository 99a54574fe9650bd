#include "cpu/exponential.h"

#include <numbers>

namespace tegula::cpu {
namespace {

// Minimax fits, highest power first, whose relative error before rounding is 2e-9: 2^r on [-1/2, 1/2], and e^r on
// [-ln(2)/2, ln(2)/2].
constexpr double exp2_coefficients[] = {
    0.00015353362, 0.0013398875, 0.00961843692, 0.0555033237, 0.240226477, 0.693147182, 1};
constexpr double exp_coefficients[] = {0.00138436188, 0.00837418437, 0.0416680053, 0.166664302, 0.49999994, 1, 1};

/// Adding it leaves a small f32 rounded to a whole number, which is also in the sum's low bits.
constexpr int64_t rounding_shift = 3 << 22;

Reg polynomial(Reg x, std::span<const double> coefficients) {
  Reg sum = x.like_float(coefficients[0]);
  for (double coefficient : coefficients.subspan(1)) sum = multiply_add(sum, x, x.like_float(coefficient));
  return sum;
}

/// `fraction * 2^whole` by AVX-512's own instruction.
Reg scale_natively(Reg fraction, Reg whole) {
  Emitter& emitter = *fraction.emitter;
  int lanes = fraction.lanes();
  if (lanes == emitter.target().lanes) {
    Reg every_lane = emitter.constant(int_lane(16), 0xFFFF), current_rounding = emitter.constant(int_lane(32), 4);
    return emitter.call_intrinsic("llvm.x86.avx512.mask.scalef.ps.512", {},
                                  {fraction, whole, fraction, every_lane, current_rounding});
  }
  auto half = [&](int first) {
    auto part = [&](Reg vector) { return shuffle(vector, vector, lanes / 2, [&](int i) { return first + i; }); };
    return scale_natively(part(fraction), part(whole));
  };
  Reg low = half(0);
  return shuffle(low, half(lanes / 2), lanes, [](int i) { return i; });
}

/// `fraction * 2^whole`, where `shifted` is `whole + rounding_shift`.
Reg scale(Reg fraction, Reg whole, Reg shifted) {
  const Target& target = fraction.emitter->target();
  if (target.instruction_set == InstructionSet::Avx512 && fraction.lanes() >= target.lanes)
    return scale_natively(fraction, whole);
  // In two steps, because 2^128 is no f32.
  Reg exponent = shifted.bitcast(int_lane(32)) - shifted.like(rounding_shift).bitcast(int_lane(32));
  auto power = [](Reg n) { return ((n + 127) << 23).bitcast(float_lane(32)); };
  Reg half = exponent >> 1;
  Reg partly = fraction * power(half);
  return partly * power(exponent - half);
}

/// NaN passes through.
Reg at_most(Reg x, int64_t limit) { return select(x > limit, x.like(limit), x); }

}  // namespace

Reg exp2_of(Reg x) {
  Reg bounded = at_most(x, 129);
  Reg shifted = bounded + rounding_shift;
  Reg whole = shifted - rounding_shift;
  Reg result = scale(polynomial(bounded - whole, exp2_coefficients), whole, shifted);
  return select(x < -126, x.like(0), result);
}

Reg exp_of(Reg x) {
  constexpr double ln2_high = 0x1.62e4p-1, ln2_low = std::numbers::ln2 - ln2_high;
  Reg bounded = at_most(x, 89);
  Reg shifted = multiply_add(bounded, x.like_float(std::numbers::log2e), x.like(rounding_shift));
  Reg whole = shifted - rounding_shift;
  Reg rest = multiply_add(whole, x.like_float(-ln2_low), multiply_add(whole, x.like_float(-ln2_high), bounded));
  Reg result = scale(polynomial(rest, exp_coefficients), whole, shifted);
  return select(x <= x.like_float(-126 * std::numbers::ln2), x.like(0), result);
}

}  // namespace tegula::cpu
