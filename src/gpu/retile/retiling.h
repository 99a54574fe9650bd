#pragma once

#include <array>
#include <compare>
#include <cstdint>

namespace tegula::gpu {

/// How the author's programs are dealt to blocks. Every factor is a power of two.
struct Retiling {
  /// The first three merge neighbours along an axis of the grid. The others split a program's largest result.
  enum Way : uint8_t { AlongX, AlongY, AlongZ, Rows, Columns };
  static constexpr std::array ways = {AlongX, AlongY, AlongZ, Rows, Columns};
  static constexpr int largest_factor = 32;

  static bool merges(Way way) { return way < Rows; }
  int merged() const { return factors[AlongX] * factors[AlongY] * factors[AlongZ]; }
  double blocks_for(double programs) const { return programs * pieces() / merged(); }
  int pieces() const { return factors[Rows] * factors[Columns]; }
  bool is_as_written() const { return *this == Retiling(); }

  Retiling with(Way way, int factor) const {
    Retiling changed = *this;
    changed.factors[way] = factor;
    return changed;
  }
  friend auto operator<=>(const Retiling&, const Retiling&) = default;

  std::array<int, ways.size()> factors = {1, 1, 1, 1, 1};
};

/// Where a launch's terms describe the rectangle of a `Folding`.
struct RectangleTerms {
  uint16_t rows = 0;
  uint16_t columns = 0;
  uint16_t misfit = 0;  ///< Zero if the programs cover it exactly.
  Retiling::Way way_of_columns = Retiling::AlongY;
};

}  // namespace tegula::gpu
