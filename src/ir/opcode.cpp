#include "ir/opcode.h"

namespace tegula::ir {
namespace {

constexpr OpInfo table[] = {
#define OP(name, text, operands, attributes, rule, traits, ulps, meaning) \
  {text, operands, attributes, TypeRule::rule, traits, ulps, meaning, Level::LEVEL},
#define LEVEL Tile
#include "ir/tile_ops.def"
#undef LEVEL
#define LEVEL Scheduled
#include "ir/scheduled_ops.def"
#undef LEVEL
#define LEVEL Thread
#include "ir/thread_ops.def"
#undef LEVEL
#undef OP
};

}  // namespace

const OpInfo& info(Opcode code) { return table[static_cast<int>(code)]; }
std::span<const OpInfo> all_ops() { return table; }

}  // namespace tegula::ir
