#pragma once

#include "ir/function.h"

namespace tegula::ir {

/// Holds a function against the op table and the rules of scope. Throws an internal `Error` that shows the bad op.
void verify(const Function& function);

}  // namespace tegula::ir
