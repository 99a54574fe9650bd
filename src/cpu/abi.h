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
  void* operand_cache;  ///< Null if nothing is to be kept.
  const void* failure;  ///< Holds null until a program of the launch fails, and then what that one returned.
  void* worker;         ///< For `pause_symbol`.
};

/// Runs one program. Returns null, or for a failed assert two C strings end to end: its location and its text.
using Entry = const char* (*)(const uint64_t* arguments, const Context* context, void* arena);
inline constexpr const char* entry_symbol = "tegula_program";
inline constexpr size_t arena_alignment = 64;

/// Whether programs may wait for one another.
enum Communication : uint64_t {
  Never = 0,
  Spinning = 1,  ///< A program that waits keeps its thread, as in bundles built by 0.1.0.
  Pausing = 2,   ///< It calls `pause_symbol`.
};

struct Description {
  uint64_t parameters;
  uint64_t arena_bytes;
  uint64_t work;          ///< Roughly how many elements one program touches.
  uint64_t communicates;  ///< A `Communication`.
  uint64_t operand_sites;
};
inline constexpr const char* description_symbol = "tegula_description";

/// `const char* (void* worker, int32_t polls)` is called in each round of a `while` loop that polls memory, and now and
/// then in any other. Other programs may run meanwhile. Unless it gives null, the program must return what it gives.
inline constexpr const char* pause_symbol = "tegula_pause";

inline constexpr int most_operand_sites = 8;

/// Asks for an operand of a `dot` in packed form.
struct OperandRequest {
  using Key = std::array<uint64_t, 8>;
  Key key;       ///< Within a launch and a site, equal keys mean equal operands.
  int64_t site;  ///< Which operand in the kernel's code.
  int64_t bytes;
  int64_t held;        ///< How many of the site's latest answers are in use at once.
  int64_t begin, end;  ///< Around the addresses that it is read from.
};
/// `uintptr_t (void* cache, const OperandRequest*, uintptr_t scratch)` gives the operand's address plus `is_packed`,
/// or else the address to pack it at, which may be `scratch`.
inline constexpr const char* recall_symbol = "tegula_recall";
inline constexpr int64_t is_packed = 1;
/// `int32_t (void* cache, int64_t begin, int64_t end)` is told of writes.
inline constexpr const char* forget_symbol = "tegula_forget";

}  // namespace tegula::cpu::abi
