#pragma once

#include "gpu/layout.h"
#include "ir/function.h"

namespace tegula::gpu {

/// The shared memory that an op sets aside: a buffer, a ring's slots or scratch.
int64_t reserved_bytes(const ir::Function& function, const ir::Op& op, std::span<const uint32_t> uses, Team team);

/// Gives every such op its `shared_offset`, letting those that are never live together overlap, and sets the
/// function's `shared_bytes`. The buffers of box stores shrink if that keeps it within `capacity`.
ir::Function allocate_shared(ir::Function function, Team team, int64_t capacity);

}  // namespace tegula::gpu
