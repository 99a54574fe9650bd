#pragma once

#include "ir/function.h"

namespace tegula::cpu {

/// Makes sums and prefix sums of 16-bit floats accumulate in f32. A loop adds in one long chain, where a GPU adds in a
/// tree, and a bf16 chain stops growing at 256 times its terms. It also spares two conversions for each term.
ir::Function widen_sums(const ir::Function& function);

}  // namespace tegula::cpu
