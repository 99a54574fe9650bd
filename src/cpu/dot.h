#pragma once

#include "cpu/frame.h"

namespace tegula::cpu {

/// Packs the operands and runs a micro-kernel that keeps a block of sums in registers. `result` may be the buffer that
/// the addend is read from. Nothing may be pending.
void lower_dot(Frame& frame, const ir::Op& op, const Buffer& result);

}  // namespace tegula::cpu
