#pragma once

#include <bit>
#include <cstdint>

namespace tegula {

constexpr bool is_power_of_two(int64_t n) { return n > 0 && (n & (n - 1)) == 0; }
constexpr int64_t next_power_of_two(int64_t n) { return static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(n))); }
/// Rounds down; `n` is positive.
constexpr int log2_of(int64_t n) { return 63 - std::countl_zero(static_cast<uint64_t>(n)); }
constexpr int64_t ceil_div(int64_t n, int64_t divisor) { return (n + divisor - 1) / divisor; }
constexpr int64_t round_up(int64_t n, int64_t multiple) { return ceil_div(n, multiple) * multiple; }

constexpr uint64_t low_bits(uint64_t bits, int width) {
  return width >= 64 ? bits : bits & ((uint64_t{1} << width) - 1);
}
constexpr int64_t sign_extend(uint64_t bits, int width) {
  return static_cast<int64_t>(bits << (64 - width)) >> (64 - width);
}

/// For in-memory tables only: not stable across releases and not collision-resistant.
constexpr uint64_t mix_hash(uint64_t seed, uint64_t word) {
  return (std::rotl(seed, 23) ^ word) * 0x9E3779B97F4A7C15ULL;
}

}  // namespace tegula
