#pragma once

#include "ir/function.h"

namespace tegula::passes {

/// Replaces each pointer or integer that a counted loop advances by an invariant amount with a function of the loop's
/// index. Then any iteration's address can be computed in any other, as prefetching and views need. Where
/// all of a tile's elements advance by one amount that varies, the loop carries only the scalar total.
ir::Function close_recurrences(const ir::Function& function);
/// Whether `close_recurrences` has anything to do. It sees only increments that have been hoisted.
bool has_recurrences(const ir::Function& function);

}  // namespace tegula::passes
