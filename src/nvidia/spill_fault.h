#pragma once

#include <string_view>

namespace tegula::nvidia {

/// Clearing registers for a `wgmma`'s sums among very many spills, NVIDIA's assembler may read a value from where it no
/// longer is. Such code is assembled again at level 1. `ptxas` counts the bytes that a thread spills, and the driver
/// tells only the size of its stack.
inline bool risks_spill_fault(std::string_view ptx, int spill_bytes, int stack_bytes) {
  constexpr int most_spill_bytes = 2048, most_stack_bytes = 1536;
  return (spill_bytes > most_spill_bytes || stack_bytes > most_stack_bytes) && ptx.find("wgmma.mma_async") != ptx.npos;
}

}  // namespace tegula::nvidia
