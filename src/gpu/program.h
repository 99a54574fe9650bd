#pragma once

#include "gpu/plan/plan.h"
#include "ir/function.h"
#include "ir/launch_recipe.h"

namespace tegula::gpu {

/// A kernel as one plan makes it.
struct Program {
  Plan plan;
  ir::Function function;  ///< At the thread level.
  ir::LaunchRecipe recipe;
  bool needs_pieces = false;        ///< No plan fits a whole program.
  bool must_stay_resident = false;  ///< Programs may wait for each other.
  bool rotates_rows = false;        ///< Unaligned rows still move as vectors.
  int max_registers = 0;            ///< Per thread at entry; 0 leaves it to the assembler.
  /// So many should be resident, and the assembler may use all the registers that this leaves; 0 to let it guess.
  int resident_blocks = 0;
  /// Each role's share, if they trade.
  int computing_registers = 0;
  int producing_registers = 0;
  int producing_warps = 0;  ///< Those that do more than hand over their registers.
};

}  // namespace tegula::gpu
