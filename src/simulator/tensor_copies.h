#pragma once

#include <span>

#include "ir/launch_recipe.h"
#include "simulator/barriers.h"
#include "simulator/memory.h"

/// The tensor copy engine (TMA). A map's parameter holds the host address of its entry in `maps`.
namespace tegula::simulator {

/// Refuses what the driver would refuse to encode.
void check_tensor_map(const ir::TensorMap& map, std::string_view name);

void load_tensor(Warp& warp, std::span<const ir::TensorMap> maps, Memory& memory, Mbarriers& barriers);
void store_tensor(Warp& warp, std::span<const ir::TensorMap> maps, Memory& memory);

}  // namespace tegula::simulator
