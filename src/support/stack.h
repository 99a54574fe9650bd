#pragma once

namespace tegula {

/// Whether this thread's stack is nearly used up. Recursion that a user's input drives asks before it goes deeper,
/// since a caller's thread may have any size of stack.
bool stack_is_low();

}  // namespace tegula
