#pragma once

#include "ir/function.h"

namespace tegula::gpu {

/// The one op with which a reduction of one tile combines its two arguments; null if it does anything else.
inline const ir::Op* sole_combiner(const ir::Function& function, const ir::Op& reduce) {
  const ir::Block& region = function.block(reduce.regions[0]);
  if (reduce.operands.size() != 1 || region.ops.size() != 2) return nullptr;
  const ir::Op& op = function.op(region.ops[0]);
  bool takes_both =
      op.operands == region.arguments || op.operands == ir::Values{region.arguments[1], region.arguments[0]};
  return takes_both && function.terminator(reduce.regions[0]).operands == op.results ? &op : nullptr;
}

}  // namespace tegula::gpu
