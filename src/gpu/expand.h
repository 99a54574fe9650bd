#pragma once

#include "ir/function.h"

namespace tegula::gpu {

/// Rewrites, from tile IR to tile IR, the ops that the rest of the GPU path does not know. Afterwards there is no
/// `slice`, `concat`, `frem` or tf32x3 `dot`, and every `reshape` is still right once extents are padded. Where matrix
/// units multiply float32 exactly, a tf32x3 dot stays whole and counts as exact.
ir::Function expand_for_gpu(const ir::Function& function, bool has_exact_dots = false);

}  // namespace tegula::gpu
