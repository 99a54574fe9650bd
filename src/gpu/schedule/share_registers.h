#pragma once

#include "gpu/layout/layout.h"
#include "gpu/target.h"
#include "ir/function.h"

namespace tegula::gpu {

struct ProducerNeeds {
  bool copies_tiles = false;
  bool remakes_maps = false;
  int64_t addresses = 0;  ///< That each of its threads keeps in a loop, for the tiles that it copies.
  int64_t ring_bytes = 0;
};

/// The attributes of `roles`: how many warps the producer has and, if the roles trade registers, each one's share.
ir::Attributes share_registers(const ir::Function& function, const Target& target, Team team,
                               const ProducerNeeds& producer, bool may_trade);

/// Whether the computing warps' share is too small for some dot's sums and its operand in registers. `ptxas` would then
/// spill, or run the instructions one at a time.
bool starves_dots(const ir::Function& scheduled, Team team);

}  // namespace tegula::gpu
