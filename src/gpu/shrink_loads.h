#pragma once

#include "ir/function.h"

namespace tegula::gpu {

/// Makes a load that feeds a dot read each of its addresses once. Quantised weights repeat theirs: `w + k // 8` reads
/// every word for eight rows, and a group's scale for many more. Such a load becomes a smaller one and a broadcast.
ir::Function shrink_loads(const ir::Function& function);

}  // namespace tegula::gpu
