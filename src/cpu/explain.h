#pragma once

#include "cpu/target.h"
#include "ir/explanation.h"

namespace tegula::cpu {

/// What the accesses, dots and library calls of optimised tile IR become. The code picks an access's form as it runs,
/// so this says what the addresses are known to allow.
ir::Explanation explain(const ir::Function& function, const Target& target);

}  // namespace tegula::cpu
