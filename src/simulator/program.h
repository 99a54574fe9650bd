#pragma once

#include <cstdint>
#include <vector>

#include "ir/function.h"

namespace tegula::simulator {

/// Registers by number. Values that are never live together share one, which keeps a warp's state in the host's cache.
using Slots = SmallVector<uint32_t, 4>;

struct Step;

struct Region {
  Slots arguments;
  std::vector<Step> steps;
};

/// An op with its values given registers. No result shares one with an operand.
struct Step {
  const ir::Op* op = nullptr;
  Slots in;
  Slots out;
  ir::Scalar last_operand_type{};
  ir::Scalar result_type{};
  unsigned traits = 0;
  std::vector<Region> regions;
};

struct Program {
  explicit Program(const ir::Function& function);

  Region body;
  uint32_t slot_count = 0;
};

}  // namespace tegula::simulator
