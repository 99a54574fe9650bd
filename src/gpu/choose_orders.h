#pragma once

#include <map>

#include "gpu/layout.h"
#include "ir/function.h"

namespace tegula::gpu {

/// The tree of a reduction: bits of the index along its axis, in the order in which they are folded.
struct FoldOrder {
  SmallVector<int32_t> bits;
  /// So many of the first lie within a thread, however well the arguments are aligned.
  size_t within_threads = 0;
};

/// By the `id` of the reduction.
using FoldOrders = std::map<int64_t, FoldOrder>;

/// Gives an `id` to each reduction whose bits depend on its order. Every pass keeps it.
ir::Function number_reductions(ir::Function function);

/// For each reduction with an `id`, an order that is cheap in all the layouts that finer alignment may give its tile.
/// Dots must have been placed. `may_rotate` asks for orders that align_rows.h can keep.
FoldOrders choose_orders(const ir::Function& function, Team team, bool may_rotate);

/// From the highest bit down. No other order gives the same sum for every rotation of a row.
SmallVector<int32_t> falling_bits(int32_t extent);

}  // namespace tegula::gpu
