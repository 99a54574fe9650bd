#pragma once

#include "ir/function.h"

namespace tegula::gpu {

/// Where a loop only gathers a maximum or a minimum, each thread gathers its own, and these are combined once after the
/// loop. That is exact, so it may follow the layouts, which must have been assigned. For sums see record_orders.h.
ir::Function defer_extremes(const ir::Function& function);

}  // namespace tegula::gpu
