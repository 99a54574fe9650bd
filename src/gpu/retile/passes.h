#pragma once

#include "gpu/guards/assumptions.h"
#include "gpu/retile/neighbours.h"
#include "gpu/retile/retiling.h"

/// The rewrites of optimised tile IR that change how much of the work a block does. Each element is still computed by
/// the same ops in the same order, so no bit changes. All are for programs that cannot tell who runs them, and throw
/// an `Obstacle` where they do not apply.
namespace tegula::gpu {

struct Obstacle {
  ir::Location location;
  std::string_view reason;  ///< For the kernel's author.
};

/// Runs neighbours in step. Whatever differs between them gains a first axis, and the rest is computed and loaded once.
/// A branch on which they may disagree becomes masks. Loops must be equally long, and dots the same for all.
ir::Function stack_programs(const ir::Function& function, Neighbours neighbours);

/// Makes one large tile of neighbours' tiles that lie end to end, as `id * BLOCK + arange(BLOCK)` puts them. Nothing
/// else may depend on the id, and nothing may be combined along that axis. Small dots thus become one large one.
ir::Function join_programs(const ir::Function& function, Neighbours neighbours, Assumptions& assumptions);

/// Deals an axis of the largest result to so many blocks, which are adjacent along axis 0 of the grid. Each computes
/// only what its piece needs. Guards keep one piece's writes away from the others' accesses.
ir::Function split_programs(const ir::Function& function, Retiling::Way way, int pieces, Assumptions& assumptions);

/// Ends a block at once if masks keep it from writing anything, as they do a piece beyond the edge of a ragged tile.
ir::Function skip_idle_pieces(const ir::Function& function);

}  // namespace tegula::gpu
