#pragma once

#include <optional>

#include "gpu/assumptions.h"
#include "gpu/layout.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Gives 16-byte accesses to a kernel over long rows that start anywhere, as those of a [rows, 50257] array do.
///
/// Element-wise ops, and reductions that fold from the highest bit down, give the same bits for a rotated row. So if a
/// row starts `shift` elements past a boundary, lane `j` takes position `(j - shift) mod N`. Every vector but the first
/// is then aligned in memory, and nothing moves between threads. Gives nothing unless all of the kernel's tile accesses
/// are misaligned alike.
std::optional<ir::Function> align_rows(const ir::Function& function, Team team, Assumptions& assumptions);

}  // namespace tegula::gpu
