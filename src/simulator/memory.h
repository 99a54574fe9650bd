#pragma once

#include <cstdint>
#include <span>
#include <unordered_map>
#include <vector>

#include "simulator/history.h"
#include "simulator/simulator.h"

namespace tegula::simulator {

/// The memory that one block sees. Every access is checked for alignment, range and races before it is made, and its
/// size is a power of two up to 16.
class Memory {
 public:
  /// Not zero, so that code which forgets the base fails.
  static constexpr uint32_t shared_base = 1024;

  Memory(size_t shared_bytes, std::span<const Storage> storage);

  const uint8_t* read_shared(const Warp& warp, Access access, uint32_t address, uint32_t size);
  void write_shared(const Warp& warp, Access access, uint32_t address, uint32_t size, const void* data);
  /// For an atomic update, which the caller makes.
  uint8_t* update_shared(const Warp& warp, Access access, uint32_t address, uint32_t size);

  /// Only the first `used` of the bytes are touched.
  const uint8_t* read_global(const Warp& warp, Access access, uint64_t address, uint32_t size, uint32_t used);
  void write_global(const Warp& warp, Access access, uint64_t address, uint32_t size, const void* data);
  /// Before an atomic update, which the caller makes.
  void update_global(const Warp& warp, Access access, uint64_t address, uint32_t size);

  /// Counts a volatile load or an atomic in a `while` loop, and faults after very many with no change to memory.
  void note_poll(const Warp& warp);
  void note_change() { idle_polls_ = 0; }

 private:
  uint8_t* find_shared(const Warp& warp, uint32_t address, uint32_t size);
  uint8_t* find_global(const Warp& warp, uint64_t address, uint32_t size, uint32_t used) const;
  void record_shared(const Warp& warp, Access access, uint32_t address, uint32_t size, uint16_t changed = 0);
  void record_global(const Warp& warp, Access access, uint64_t address, uint32_t size, uint16_t changed = 0);

  std::vector<uint8_t> shared_;
  std::vector<History> shared_history_;
  std::span<const Storage> storage_;
  std::unordered_map<uint64_t, History> global_history_;
  uint32_t idle_polls_ = 0;
};

/// The chunk that hardware puts in the place of this one, when rows of 32, 64 or 128 bytes are swizzled (0: not).
constexpr uint32_t swizzled(uint32_t address, uint32_t row_bytes) {
  return row_bytes == 0 ? address : address ^ (address >> 3 & (row_bytes - 16));
}

}  // namespace tegula::simulator
