#pragma once

#include <array>
#include <optional>
#include <span>
#include <vector>

#include "gpu/retile/retiling.h"
#include "ir/function.h"
#include "ir/launch_recipe.h"

namespace tegula::gpu {

/// Roughly how large a launch is: how crowded it makes each multiprocessor, and how long its main loop runs. The best
/// plan depends on both, so a kernel may get a code for each scale. Zero stands for "unknown" in either.
struct Scale {
  uint8_t crowd : 4 = 0;
  uint8_t length : 4 = 0;
  /// So many neighbours along each axis of the grid could share a block, and leave few of its places idle.
  std::array<uint8_t, 3> most_merged{};

  /// Typical of the launches of this scale.
  double programs_per_multiprocessor() const;
  double iterations() const;

  bool is_known() const { return crowd != 0; }
  /// Whether a re-tiling that was chosen at this scale suits a launch: a merging one if that has no fewer programs, and
  /// a splitting one if it has no more.
  bool extends_to(Scale launch) const;
  friend bool operator==(Scale, Scale) = default;
};

/// Finds the scale of a kernel's launches, in a few nanoseconds each.
class Gauge {
 public:
  /// One that knows no loop.
  Gauge() = default;
  explicit Gauge(const ir::Function& kernel);

  /// Each argument is its bits in a word. An empty grid has no scale.
  Scale measure(std::span<const uint64_t> arguments, ir::Grid grid, uint32_t multiprocessors) const;
  /// Of the main loop, or 0 if there is none. Nothing unless that tells the length of every loop.
  std::optional<int64_t> iterations(std::span<const uint64_t> arguments, ir::Grid grid) const;

  /// Those at which to look for re-tilings when no launch is known. A launch should prefer the later of two that extend
  /// to it.
  std::vector<Scale> landmarks() const;

 private:
  std::array<bool, 3> is_mergeable_{};  ///< By axis.
  int varying_loops_ = 0;
  std::vector<ir::Term> terms_;
  std::optional<uint16_t> count_;  ///< The main loop's, unless that is constant or loaded.
  std::optional<RectangleTerms> rectangle_;
};

}  // namespace tegula::gpu
