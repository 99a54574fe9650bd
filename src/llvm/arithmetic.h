#pragma once

#include "ir/function.h"
#include "llvm/emitter.h"

namespace tegula::llvm {

/// Builds any element-wise op on scalars and vectors. The result is a scalar if all operands are.
Reg apply_elementwise(const ir::Function& function, const ir::Op& op, const Regs& operands);

/// `fadd`, `fmin` or `fmax` as an atomic applies it.
Reg combine_floats(ir::Combine how, ir::Scalar format, Reg lhs, Reg rhs);

}  // namespace tegula::llvm
