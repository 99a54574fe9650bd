#pragma once

#include "ir/function.h"

namespace tegula::passes {

/// Replaces each pointer or integer that a counted loop advances by an invariant amount with a function of the loop's
/// index. Then any iteration's address can be computed in any other, as prefetching and views need.
ir::Function close_recurrences(const ir::Function& function);
/// Whether `close_recurrences` has anything to do. It sees only increments that have been hoisted.
bool has_recurrences(const ir::Function& function);

}  // namespace tegula::passes
