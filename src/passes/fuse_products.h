#pragma once

#include "ir/function.h"

namespace tegula::passes {

/// Which products a target gains from fusing.
struct Fusion {
  bool singles = false;  ///< And doubles.
  bool halves = false;
  /// Whether `x * c - max(x * c)` fuses in a loop of dots, where that saves one of a softmax's few instructions. The
  /// maximum then differs from its own element by the product's rounding error. See gpu/lift_scales.h.
  bool softmax_of_dots = false;
};

/// Decides, for good, which sums take a product unrounded: `a * b + c` becomes an `fma`, and `c + dot(a, b, 0)` a dot
/// that starts from `c`. A product fuses only if each of its uses is a sum in its block that takes it so, and thus
/// never has two values.
///
/// It reads no facts, so on the front end's IR it decides alike for every variant of a kernel.
ir::Function fuse_products(const ir::Function& function, Fusion fusion);

}  // namespace tegula::passes
