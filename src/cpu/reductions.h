#pragma once

#include <functional>

#include "cpu/frame.h"

namespace tegula::cpu {

/// Builds a copy of a region's code for these arguments, and returns what it yields.
using InlineRegion = std::function<Regs(ir::BlockId region, const Regs& arguments)>;

/// These two fill pending tiles of their operands' shape in the same loops.
void lower_reduce(Frame& frame, const ir::Op& op, const InlineRegion& inline_region);
void lower_scan(Frame& frame, const ir::Op& op, const InlineRegion& inline_region);

void lower_histogram(Frame& frame, const ir::Op& op);

}  // namespace tegula::cpu
