#pragma once

#include <array>
#include <cstdint>

// What a compiled object and its loader agree on.

namespace tegula::cpu::abi {

struct Context {
  std::array<uint32_t, 3> program;
  std::array<uint32_t, 3> grid;
  /// A store of at least so many bytes may bypass the caches, and is then ordered only by a later store fence.
  int64_t streaming_bytes;
};

/// Runs one program. Returns null, or for a failed assert two C strings end to end: its location and its text.
using Entry = const char* (*)(const uint64_t* arguments, const Context* context, void* arena);
inline constexpr const char* entry_symbol = "tegula_program";
inline constexpr size_t arena_alignment = 64;

struct Description {
  uint64_t parameters;
  uint64_t arena_bytes;
  uint64_t work;          ///< Roughly how many elements one program touches.
  uint64_t communicates;  ///< Whether programs may wait for one another.
};
inline constexpr const char* description_symbol = "tegula_description";

}  // namespace tegula::cpu::abi
