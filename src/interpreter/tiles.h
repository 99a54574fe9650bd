#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "ir/function.h"

namespace tegula::interpreter {

/// A value's elements in row-major order, each its bits in a word.
using Tile = std::vector<uint64_t>;

/// A shape seen from one of its axes: element (before, along, after) is at `index(before, along, after)`.
struct AxisView {
  AxisView(const ir::Shape& shape, int64_t axis);

  size_t index(size_t before, size_t along, size_t after) const { return (before * extent + along) * inner + after; }

  size_t outer = 1;
  size_t extent;
  size_t inner = 1;
};

/// The result of a pure op that is not element-wise and has no region: the shaping ops, `dot` and `histogram`.
Tile compute_tile(const ir::Function& function, const ir::Op& op, std::span<const Tile* const> operands);

}  // namespace tegula::interpreter
