#pragma once

#include <cstdint>

#include "cpu/emitter.h"
#include "ir/function.h"

namespace tegula::cpu {

/// Builds the function that runs one program (see abi.h), and returns the bytes of arena that it needs.
int64_t lower(const ir::Function& function, Emitter& emitter, bool fp_fusion);

}  // namespace tegula::cpu
