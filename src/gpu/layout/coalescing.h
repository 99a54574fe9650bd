#pragma once

#include "analysis/facts.h"
#include "gpu/layout/layout.h"
#include "gpu/layout/likely_strides.h"

/// How a global access wants its tile spread over the threads.
namespace tegula::gpu {

inline constexpr int widest_access_bytes = 16;

struct Coalescing {
  int axis = 0;              ///< Along which addresses are most likely adjacent, or else nearest.
  bool is_adjacent = false;  ///< Whether they are expected to be adjacent.
  int vector = 1;            ///< Elements that one instruction may move. A mask may cut their end off.
  int element_bytes = 1;
};

/// Whether an access is an atomic sum that some targets make on several elements at once.
bool adds_floats(const ir::Function& function, const ir::Op& access);

/// For a load, store, atomic or tile copy, whose first operands are a tile of pointers and a mask.
Coalescing coalescing_of(const ir::Function& function, const analysis::Facts& facts, const ir::Op& access);

/// The strides that matter to an access. They are all zero if its mask lets hardly anything through.
Strides strides_of(const ir::Function& function, const analysis::Facts& facts, const ir::Op& access);

/// About how many cache lines a warp touches in one instruction. The cache serves one at a time.
int lines_touched(const Strides& strides, const Layout& layout);

/// Where lanes lie in different lines while registers or warps share one, they change places. The registers of a
/// vector of so many bytes stay.
Layout with_near_lanes(Layout layout, const Strides& strides, int vector_bytes);

/// The layout with the warps of `other` if that leaves the access as good, so that a change between the two stays
/// within the warps.
Layout with_warps_of(const Layout& other, const Layout& layout, const Coalescing& wanted, const Strides& strides,
                     const Shape& shape);

/// Whether accessing memory straight from `layout` is cheaper than changing to the ideal layout first.
bool coalesces_well(const Coalescing& wanted, const Strides& strides, const Layout& layout, const Shape& shape,
                    Team team);

/// Warps share out the rows' length, as far as that goes beyond a vector for each lane.
Layout with_warps_along(Layout layout, const Shape& shape, int axis, int vector);

/// Whether all programs read the same short stretch of an argument, which therefore stays in the first cache.
bool reads_table(const ir::Function& function, const analysis::Facts& facts, const ir::Op& load);

}  // namespace tegula::gpu
