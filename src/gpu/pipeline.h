#pragma once

#include "gpu/layout/passes.h"
#include "gpu/target.h"
#include "ir/launch_recipe.h"
#include "ir/options.h"

namespace tegula::gpu {

struct Program {
  ir::Function function;  ///< At the thread level.
  ir::LaunchRecipe recipe;
  int max_registers = 0;  ///< Per thread at entry; 0 leaves it to the assembler.
};

/// What all variants of a kernel must share in order to give the same bits.
struct CommonChoices {
  ir::Options options;  ///< The user's, with the warps and the rows of matrix instructions decided.
  FoldOrders orders;
};

/// For optimised tile IR whose reductions are numbered. Refuses a number of warps that the target cannot have.
CommonChoices choose_for_all_variants(const ir::Function& optimized, const Target& target, const ir::Options& options);

/// Takes optimised tile IR through the scheduled level to the thread level.
Program compile(const ir::Function& optimized, const Target& target, const ir::Options& options,
                const ir::PassObserver& observe);

}  // namespace tegula::gpu
