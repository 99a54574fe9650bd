#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>

#include "cpu/abi.h"

namespace tegula::cpu {

/// The packed operands of `dot`s that one thread keeps from one program of a launch to the next.
///
/// Each site, that is, each operand in the kernel's code, has a ring of slots. A ring starts with none and remembers
/// only keys. When a key comes back, the ring grows to what would have kept it. So a kernel that shares nothing goes
/// on packing into its arena, which stays in the nearest cache.
class OperandCache {
 public:
  /// For all rings together, whatever the grid.
  static constexpr int64_t most_bytes = 16 << 20;

  OperandCache() = default;
  OperandCache(const OperandCache&) = delete;
  OperandCache& operator=(const OperandCache&) = delete;
  ~OperandCache();

  /// The slots that each site of a kernel last had a use for, which its next launch starts with.
  using History = std::array<std::atomic<int64_t>, abi::most_operand_sites>;

  /// Forgets every operand.
  void begin_launch(size_t sites, const History& history);
  void end_launch(History& history) const;
  /// See `abi::recall_symbol`.
  uintptr_t recall(const abi::OperandRequest& request, uintptr_t scratch);
  /// Drops every operand that may have been read from these addresses.
  void forget(int64_t begin, int64_t end);

 private:
  static constexpr int64_t most_slots = 1024, table_size = 8192, probes = 4;

  struct Entry {
    abi::OperandRequest::Key key;
    int64_t site;
    int64_t serial;  ///< How many keys the site had met by then; 0 if the entry is free.
    int64_t slot;    ///< -1 if only the key was kept.
  };
  struct Ring {
    int64_t serial = 0;
    int64_t forgotten = 0;  ///< Entries up to this serial are void.
    int64_t slots = 0;
    int64_t next_slot = 0;
    int64_t needed = 0;                          ///< The most slots that any key which came back asked for.
    int64_t begin = INT64_MAX, end = INT64_MIN;  ///< Around all that was read.

    void forget();
  };
  struct Storage {
    std::byte operands[most_bytes];
    Entry table[table_size];
    int64_t serial_in_slot[abi::most_operand_sites][most_slots];
  };

  /// The key's entry, or else the one to replace.
  Entry& find(const abi::OperandRequest& request);
  int64_t age(const Entry& entry) const;

  Storage* storage_ = nullptr;  ///< Mapped when first needed, and backed only where it is touched.
  std::array<Ring, abi::most_operand_sites> rings_;
  int64_t ring_bytes_ = 0;
};

}  // namespace tegula::cpu
