#pragma once

#include "gpu/target.h"
#include "ir/options.h"

namespace tegula::gpu {

/// The options to compile with. They are those given, except that a second warp group joins where one alone would
/// spill a loop's sums: 128 x 128 scores beside a 128 x 64 accumulator take 256 registers in each of 128 threads.
ir::Options choose_warps(const ir::Function& function, const Target& target, ir::Options options);

}  // namespace tegula::gpu
