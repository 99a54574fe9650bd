#pragma once

#include <cstddef>
#include <functional>

namespace tegula {

/// Whether this thread's stack is nearly used up. Recursion that a user's input drives asks before it goes deeper,
/// since a caller's thread may have any size of stack.
bool stack_is_low();

/// Runs `work` where this many bytes of stack are free: here if they are, else on a thread made for it.
void run_with_stack(size_t bytes, const std::function<void()>& work);

}  // namespace tegula
