#pragma once

#include "compiler/target.h"
#include "cpu/target.h"
#include "ir/options.h"

namespace tegula::compiler {

/// A kernel with every choice that the bits of its results depend on.
struct Settled {
  ir::Function kernel;
  ir::Options options;
};

/// Chooses which products fuse and, for a GPU, the order of each sum, the warps and the shape of matrix instructions.
/// It looks at a parameter only as far as whether it is a multiple of 16, and not at `guards`, `plain_abi` or
/// `checked`, so all variants of a kernel agree. No later pass may change how a float is rounded.
Settled settle(const ir::Function& kernel, const Target& target, const ir::Options& options);
/// The same for any processor, not only this one.
ir::Function settle_for_cpu(const ir::Function& kernel, const cpu::Target& processor, const ir::Options& options);

}  // namespace tegula::compiler
