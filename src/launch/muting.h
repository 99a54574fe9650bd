#pragma once

#include "analysis/dependences.h"

// Where a kernel writes, and timing it without letting it.
namespace tegula::launch {

/// The parameters that writes go through. They are `unknown` too if one may land anywhere, as through a loaded pointer.
analysis::Roots written_roots(const ir::Function& kernel);

/// Whether it may wait for memory to change; and whether that may be the doing of the host or of another GPU.
bool polls(const ir::Function& kernel);
bool polls_other_devices(const ir::Function& kernel);

/// Whether the kernel stays within bounds and ends if its writes are dropped. It may not if it reads back an index,
/// waits for memory to change, or writes in ways that the compiler cannot see.
bool may_be_muted(const ir::Function& kernel);

/// Adds a last parameter, an i32, and masks off every write where that is 0. The compiler cannot know that it always
/// is, so the code still does all its other work.
ir::Function mute_writes(const ir::Function& kernel);

}  // namespace tegula::launch
