#pragma once

#include <functional>

#include "analysis/facts.h"
#include "ir/builder.h"

namespace tegula::gpu {

/// A mask without the bounds that a tile in the interior of its array never meets.
struct Interior {
  ir::Value holds;  ///< A scalar: whether those bounds let every element through.
  ir::Value rest;   ///< What the mask then equals.
};

/// Builds both for a mask of `source`. `mapped` gives what stands for a value of the source.
Interior interior_of(ir::Value mask, const ir::Function& source, const analysis::Facts& facts, ir::Builder& builder,
                     const std::function<ir::Value(ir::Value)>& mapped);

}  // namespace tegula::gpu
