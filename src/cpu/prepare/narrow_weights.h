#pragma once

#include "ir/function.h"

namespace tegula::cpu {

/// Computes the 8-bit operands of `dot`s in bytes throughout, where the kernel widens packed weights only to cut them
/// out: `((packed >> shift & 15) - 8).to(tl.int8)`. A vector then holds four times as many.
ir::Function narrow_weights(const ir::Function& function);

}  // namespace tegula::cpu
