#pragma once

#include "analysis/facts.h"
#include "gpu/layout/layout.h"

/// How a global access wants its tile spread over the threads.
namespace tegula::gpu {

inline constexpr int widest_access_bytes = 16;

struct Coalescing {
  int axis = 0;              ///< Along which addresses are most likely adjacent.
  bool is_adjacent = false;  ///< Whether they are expected to be so at all.
  int vector = 1;            ///< Elements that one instruction may move. A mask may cut their end off.
  int element_bytes = 1;
};

/// Whether an access is an atomic sum that some targets make on several elements at once.
bool adds_floats(const ir::Function& function, const ir::Op& access);

/// For a load, store, atomic or tile copy, whose first operands are a tile of pointers and a mask.
Coalescing coalescing_of(const ir::Function& function, const analysis::Facts& facts, const ir::Op& access);

/// Whether accessing memory straight from `layout` is cheaper than changing to the ideal layout first.
bool coalesces_well(const Coalescing& wanted, const Layout& layout, const Shape& shape, Team team);

}  // namespace tegula::gpu
