#pragma once

#include <cstdint>

namespace tegula::ir {

/// The signed integers from `least` to `most`. Arithmetic gives an interval that holds every possible result, and
/// everything when a result might not fit 64 bits. The compiler's range analysis and the launcher's guards share it.
struct Interval {
  int64_t least = INT64_MIN;
  int64_t most = INT64_MAX;

  static constexpr Interval of(int64_t number) { return {number, number}; }
  static constexpr Interval of_width(int bits) { return {INT64_MIN >> (64 - bits), INT64_MAX >> (64 - bits)}; }

  constexpr bool within(int64_t low, int64_t high) const { return least >= low && most <= high; }
  constexpr bool fits(int bits) const { return within(of_width(bits).least, of_width(bits).most); }
  /// What is left of it after arithmetic that wraps at `bits`.
  constexpr Interval wrapped(int bits) const { return fits(bits) ? *this : of_width(bits); }
  friend bool operator==(Interval, Interval) = default;
};

Interval operator+(Interval a, Interval b);
Interval operator-(Interval a, Interval b);
Interval operator*(Interval a, Interval b);
/// Toward zero. A divisor that may be zero gives everything.
Interval operator/(Interval a, Interval b);
Interval operator%(Interval a, Interval b);
Interval operator&(Interval a, Interval b);
Interval minimum(Interval a, Interval b);
Interval maximum(Interval a, Interval b);
Interval either(Interval a, Interval b);
/// The indices of a loop that runs `count` times.
Interval below(Interval count);

}  // namespace tegula::ir
