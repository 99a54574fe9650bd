#include "llvm/exponential.h"

#include <numbers>

namespace tegula::llvm {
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

/// `fraction * 2^n`, unless that is below 2^-126, where `shifted` is `n + rounding_shift`.
Reg scale(Reg fraction, Reg shifted) {
  constexpr int64_t infinity = 0x7F800000;
  Reg bits = fraction.bitcast(int_lane(32)) + (shifted.bitcast(int_lane(32)) << 23);
  return intrinsic("llvm.umin", {bits, bits.like(infinity)}).bitcast(float_lane(32));
}

/// One instruction on x86.
Reg at_most(Reg x, int64_t limit) { return select(x < limit, x, x.like(limit)); }

/// The result if `x` is in range; else zero, or NaN for NaN.
Reg flushed(Reg x, Reg in_range, Reg result) { return select(in_range, result, select(x < 0, x.like(0), x)); }

}  // namespace

Reg exp2_of(Reg x) {
  Reg bounded = at_most(x, 128);
  Reg shifted = bounded + rounding_shift;
  Reg whole = shifted - rounding_shift;
  Reg result = scale(polynomial(bounded - whole, exp2_coefficients), shifted);
  return flushed(x, x >= -126, result);
}

Reg exp_of(Reg x) {
  constexpr double ln2_high = 0x1.62e4p-1, ln2_low = std::numbers::ln2 - ln2_high;
  Reg bounded = at_most(x, 89);
  Reg shifted = multiply_add(bounded, x.like_float(std::numbers::log2e), x.like(rounding_shift));
  Reg whole = shifted - rounding_shift;
  Reg rest = multiply_add(whole, x.like_float(-ln2_low), multiply_add(whole, x.like_float(-ln2_high), bounded));
  Reg result = scale(polynomial(rest, exp_coefficients), shifted);
  return flushed(x, x > x.like_float(-126 * std::numbers::ln2), result);
}

}  // namespace tegula::llvm
