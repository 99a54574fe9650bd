#pragma once

#include "gpu/layout.h"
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

}  // namespace tegula::gpu
