#pragma once

#include "ir/function.h"

namespace tegula::gpu {

/// Frees each ring slot right after its last reader has finished. In a loop whose dots only accumulate, they are left
/// running into the next iteration, so that the tensor cores never wait; each slot is then freed one iteration late.
/// Needs layouts assigned, which fixes where shared tiles are read.
ir::Function release_slots(const ir::Function& function);

}  // namespace tegula::gpu
