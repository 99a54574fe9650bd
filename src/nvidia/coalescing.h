#pragma once

#include <cstdint>
#include <vector>

#include "ir/function.h"

namespace tegula::nvidia {

/// Which values share a register. ptxas removes ordinary copies itself, but a copy of a wgmma's accumulator while the
/// wgmma runs makes it serialise the whole pipeline. So a wgmma's results, what a loop carries and what a branch yields
/// take the register of the value that they come from, whenever their lives do not overlap. An accumulator that must be
/// copied is copied ahead of its `wgmma_fence`.
struct Coalescing {
  static constexpr uint32_t alone = UINT32_MAX;

  /// By value: the one whose bits it merely renames (through a bitcast, a hint, a wait or a fence), else itself.
  std::vector<ir::Value> origin;
  /// By value: a number below the function's value count, equal for the origins that share a register; or `alone`.
  std::vector<uint32_t> group;
};

Coalescing coalesce(const ir::Function& function);

}  // namespace tegula::nvidia
