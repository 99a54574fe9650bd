#pragma once

#include "ir/function.h"

namespace tegula::ir {

/// What is wrong with an op's types, or null. Its operands, attributes and regions must be well formed.
const char* find_type_error(const Function& function, const Op& op);

}  // namespace tegula::ir
