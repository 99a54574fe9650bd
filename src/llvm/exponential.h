#pragma once

#include "llvm/emitter.h"

// Inline exponentials of f32. Results below the smallest normal number become zero, which spares the processor its slow
// handling of subnormals here and in whatever multiplies them next.

namespace tegula::llvm {

Reg exp2_of(Reg x);
Reg exp_of(Reg x);

}  // namespace tegula::llvm
