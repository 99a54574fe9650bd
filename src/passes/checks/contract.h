#pragma once

#include <cstdint>
#include <string>
#include <vector>

// What a kernel with checks and its launcher agree on. After the kernel's own parameters come the address of a zeroed
// `CheckRecord`, and then a `CheckedStorage`, as four i64, for each of its own that is a pointer.
namespace tegula::passes {

/// A place in the source that is checked.
struct CheckSite {
  enum class Action : uint8_t { Load, Store, Atomic, Assume, MultipleOf };

  Action action = Action::Load;
  std::string file;
  uint32_t line = 0;
  uint32_t column = 0;
  int32_t bytes = 0;            ///< Of an element that is accessed.
  std::vector<uint16_t> roots;  ///< The parameters that an access may go through; none if it may go anywhere.
};

/// The first fault of a launch.
struct CheckRecord {
  enum Kind : int64_t {
    Address,       ///< `value` is outside the storage or misaligned; or it differs from `other`, the unwrapped address.
    Promise,       ///< `value` is no multiple of `other`.
    RaceWithRead,  ///< The program numbered `other` has read the address `value`,
    RaceWithWrite,  ///< or has written it.
  };

  int64_t site = 0;  ///< From 1; 0 while all is well.
  int64_t kind = Address;
  int64_t program[3] = {};
  int64_t value = 0;
  int64_t other = 0;
};

struct CheckedStorage {
  uint64_t begin = 0;
  uint64_t size = 0;
  /// Who has touched address `a` is kept at `history + (a >> shift) * history_bytes`; nowhere if `history` is 0.
  uint64_t history = 0;
  uint64_t shift = 0;
};
inline constexpr int history_bytes = 16;

/// No storage lies outside these addresses.
inline constexpr uint64_t least_address = 4096;
inline constexpr uint64_t most_address = uint64_t{1} << 60;

}  // namespace tegula::passes
