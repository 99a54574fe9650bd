#pragma once

#include <functional>
#include <string>
#include <vector>

#include "gpu/guards/assumptions.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Why an access stayed as it was.
struct Refusal {
  ir::Location location;
  std::string reason;
};

/// Turns each candidate 2-D `load` or `store` that a tensor map can serve into a `stream_load` or `box_store`, and
/// gives it a map of its own in the recipe, complete but for `box` and `swizzle_bytes`. The rest are left alone and add
/// no guard. Coordinates beyond the first two have a box extent of 1; an offset within the tile may be added to the
/// first two. Ordering the copies against other accesses is the caller's job. A load that `has_fallback` may be a box
/// only where tests in the kernel pass.
ir::Function form_boxes(const ir::Function& function, const std::vector<ir::OpId>& candidates, Assumptions& assumptions,
                        std::vector<Refusal>* refusals = nullptr,
                        const std::function<bool(const ir::Op&)>& has_fallback = {});

/// Whether TEGULA_PLAIN_TENSOR_MAPS=1 rules out the maps of over two axes, whose strides NVIDIA does not document.
bool only_plain_maps();

}  // namespace tegula::gpu
