#pragma once

#include "gpu/target.h"
#include "ir/launch_recipe.h"
#include "ir/options.h"

namespace tegula::gpu {

struct Program {
  ir::Function function;  ///< At the thread level.
  ir::LaunchRecipe recipe;
  int max_registers = 0;  ///< Per thread at entry; 0 leaves it to the assembler.
};

/// Takes optimised tile IR through the scheduled level to the thread level.
Program compile(const ir::Function& optimized, const Target& target, const ir::Options& options,
                const ir::PassObserver& observe);

}  // namespace tegula::gpu
