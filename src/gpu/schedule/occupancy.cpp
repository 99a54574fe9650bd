#include "gpu/schedule/occupancy.h"

#include <algorithm>

#include "support/bits.h"

namespace tegula::gpu {
namespace {

constexpr int register_granule = 8;
/// The registers are split between so many schedulers, and a warp has all of its own at one.
constexpr int schedulers = 4;
constexpr int most_resident_threads = 2048;

int64_t resident_blocks(const Target& target, Footprint block) {
  int64_t per_warp = round_up(block.registers, register_granule) * target.lanes;
  int64_t warps = target.registers_per_multiprocessor / schedulers / per_warp * schedulers;
  int reserved_bytes = target.shared_bytes_per_multiprocessor - target.shared_bytes_per_block;
  return std::min<int64_t>(std::min<int64_t>(warps * target.lanes, most_resident_threads) / block.threads,
                           target.shared_bytes_per_multiprocessor / std::max(block.shared_bytes + reserved_bytes, 1));
}

}  // namespace

int registers_for_another_block(const Target& target, Footprint block) {
  if (block.registers <= register_granule) return 0;
  Footprint smaller = block;
  smaller.registers = (block.registers - 1) / register_granule * register_granule;
  bool is_near = 16 * (block.registers - smaller.registers) <= block.registers;
  return is_near && 5 * resident_blocks(target, smaller) >= 6 * resident_blocks(target, block) ? smaller.registers : 0;
}

}  // namespace tegula::gpu
