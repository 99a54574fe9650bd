#pragma once

#include "gpu/choose_orders.h"

namespace tegula::gpu {

/// Replaces each reduction's `id` by its `order`, which lowering keeps in any layout.
///
/// A sum that a loop only gathers is cut in two: the loop folds the bits that lie within a thread and carries a tile of
/// shares, whose sum follows the loop. These are ordinary ops, so no later pass can undo it.
ir::Function record_orders(const ir::Function& numbered, const FoldOrders& orders);

}  // namespace tegula::gpu
