#pragma once

#include "gpu/assumptions.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Makes signed `//` and `%` of tiles unsigned where they feed an address or a mask and the launcher can check that no
/// operand is negative. A signed remainder breaks its runs at zero, so only then does `(first + arange) % n` keep the
/// contiguity that wide accesses need. Scalars have no runs to lose, and are not worth a guard that might fail.
ir::Function assume_signs(const ir::Function& function, Assumptions& assumptions);

/// The same gain for the plain ABI, which has no guards. The body is there twice: programs whose ids are too small for
/// `id * BLOCK` to wrap, which in practice are all, run a copy that knows it. Kernels with dots are left alone.
ir::Function branch_on_small_ids(const ir::Function& function);

}  // namespace tegula::gpu
