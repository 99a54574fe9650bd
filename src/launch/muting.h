#pragma once

#include "ir/function.h"

// Timing a kernel without letting it write.
namespace tegula::launch {

/// Whether some write may land outside all that the arguments lead to, as one through a loaded pointer does.
bool writes_anywhere(const ir::Function& kernel);

/// Whether the kernel stays within bounds and ends if its writes are dropped. It may not if it reads back an index,
/// waits for memory to change, or writes in ways that the compiler cannot see.
bool may_be_muted(const ir::Function& kernel);

/// Adds a last parameter, an i32, and masks off every write where that is 0. The compiler cannot know that it always
/// is, so the code still does all its other work.
ir::Function mute_writes(const ir::Function& kernel);

}  // namespace tegula::launch
