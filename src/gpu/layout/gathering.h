#pragma once

#include <vector>

#include "ir/function.h"

namespace tegula::gpu {

/// A carried value in which a loop only gathers a reduction, as in `total = total * fade + sum(x)` or
/// `top = max(top, max(x))`. Threads can then gather their own shares, and combine them once after the loop.
struct Gathering {
  const ir::Op* loop = nullptr;
  size_t place = 0;  ///< Among the carried values.
  const ir::Op* reduce = nullptr;
  const ir::Op* update = nullptr;  ///< What the loop yields. It is the reduction's combiner too.
  const ir::Op* fading = nullptr;  ///< The product of the carried value, if there is one.
};

/// Those of float extremes, and of sums in 32 bits or more.
std::vector<Gathering> find_gatherings(const ir::Function& function);

}  // namespace tegula::gpu
