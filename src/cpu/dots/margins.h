#pragma once

#include "cpu/tails.h"

namespace tegula::cpu {

/// The bound along one axis past which nothing observes an op's result: that part only reaches stores which mask it
/// off, as the rows of a matmul's last tiles do. Its scalars are known where the op stands. None if there is no such.
RowBound observed_part(const ir::Function& function, const Plan& plan, const ir::Op& op, int axis);

}  // namespace tegula::cpu
