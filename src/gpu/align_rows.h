#pragma once

#include "gpu/assumptions.h"
#include "gpu/layout.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Gives 16-byte accesses to a kernel over long rows that start anywhere, as those of a [rows, 50257] array do.
///
/// Element-wise ops and reductions do not care which lane holds which position. So if a row starts `shift` elements
/// past a boundary, lane `j` takes position `(j - shift) mod N`. Every vector but the first is then aligned in memory,
/// and nothing moves between threads. All of the kernel's tile accesses must be misaligned alike.
ir::Function align_rows(const ir::Function& function, Team team, Assumptions& assumptions);

}  // namespace tegula::gpu
