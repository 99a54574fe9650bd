#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tegula::ir {

enum class Opcode : uint8_t {
#define OP(name, ...) name,
// clang-format off
#include "ir/tile_ops.def"
#include "ir/scheduled_ops.def"
#include "ir/thread_ops.def"
// clang-format on
#undef OP
};

/// Each level may also use the ops of the tile level; the thread level only on scalars.
enum class Level : uint8_t { Tile, Scheduled, Thread };

enum Trait : uint16_t {
  Pure = 1 << 0,         ///< A function of its operands: may be merged, moved or dropped.
  Elementwise = 1 << 1,  ///< Each result element depends on the operands' elements at that place alone.
  Commutes = 1 << 2,
  Reads = 1 << 3,
  Writes = 1 << 4,
  Effect = 1 << 5,      ///< Must stay although it writes no memory.
  Convergent = 1 << 6,  ///< All lanes of a warp execute it together.
  HasRegions = 1 << 7,
  Terminator = 1 << 8,
};

enum class TypeRule : uint8_t {
  Given,  ///< The op's meaning says what its types must be.
  NoResult,
  GivesI32,
  SameInteger,  ///< Operands and result have one integer type.
  SameFloat,    ///< Operands and result have one float type of 16 bits or more.
  SameAny,
  Comparison,  ///< Operands of one type; i1 of that shape.
  Selection,
  Cast,  ///< The shape stays.
  PointerOffset,
  Shaping,  ///< The element type stays.
  Product,
  Reduction,
  Memory,   ///< A ptr, an i1 and values of one shape; any result is typed as the values.
  Foreign,  ///< Operands and results of one shape.
  Loop,
  Branch,
  Forwarding,  ///< One result per operand, of its type.
};

struct OpInfo {
  std::string_view text;
  std::string_view operands;
  std::string_view attributes;
  TypeRule rule;
  uint16_t traits;
  uint8_t ulps;
  std::string_view meaning;
  Level level;
};

const OpInfo& info(Opcode code);
/// Indexed by opcode.
std::span<const OpInfo> all_ops();
/// Whether the op has any of `traits`.
inline bool has_trait(Opcode code, unsigned traits) { return (info(code).traits & traits) != 0; }

}  // namespace tegula::ir
