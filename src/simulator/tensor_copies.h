#pragma once

#include "simulator/barriers.h"
#include "simulator/memory.h"
#include "simulator/tensor_maps.h"

/// The tensor copy engine (TMA).
namespace tegula::simulator {

void load_tensor(Warp& warp, TensorMaps& maps, Memory& memory, Mbarriers& barriers);
void store_tensor(Warp& warp, const TensorMaps& maps, Memory& memory);

}  // namespace tegula::simulator
