#pragma once

#include <llvm-c/Types.h>

namespace tegula::nvidia {

/// Moves the arithmetic of a branch that only sets special cases apart before that branch, so that LLVM can make a
/// select of it. In straight code, ptxas interleaves a thread's elements and loads each constant once for all of them.
/// Returns whether it moved any.
bool hoist_special_cases(LLVMValueRef function);

}  // namespace tegula::nvidia
