#pragma once

#include "gpu/assumptions.h"
#include "gpu/layout.h"
#include "gpu/target.h"
#include "ir/function.h"

namespace tegula::gpu {

struct StreamOptions {
  /// Whether the producer's threads may copy tiles themselves: those that no tensor map serves, or not always.
  bool copies_tiles = true;
  bool stores_boxes = true;
};

/// Picks the loads that a producer makes ahead of the rest of the kernel, as boxes where it can: those that feed dots.
/// Large stores then become boxes too. It leaves the function as it is unless a load in a loop is picked, since only
/// then does a producer pay for itself.
ir::Function choose_streams(const ir::Function& function, const Target& target, Team team, StreamOptions options,
                            Assumptions& assumptions);

/// The rules above, in words for a kernel's author; empty where they have no objection.
std::string_view why_no_producer(const ir::Function& function, const Target& target, Team team);
std::string_view why_not_streamed(const ir::Function& function, const ir::Op& access, Assumptions assumptions);

}  // namespace tegula::gpu
