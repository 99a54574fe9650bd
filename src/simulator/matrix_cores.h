#pragma once

#include "simulator/simulator.h"
#include "simulator/warp.h"

/// AMD's MFMA instructions of one block. tests/unit/mfma_layouts.inc has their layouts as AMD's own tool prints them.
namespace tegula::simulator {

bool has_mfma(const ir::Function& function, const ir::Op& op, Machine machine);
/// Runs the `mfma` that the warp is at.
void multiply_in_wave(Warp& warp, Machine machine);

}  // namespace tegula::simulator
