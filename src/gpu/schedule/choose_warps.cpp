#include "gpu/schedule/passes.h"

#include <algorithm>

#include "analysis/effects.h"
#include "gpu/dots/instructions.h"
#include "gpu/memory/shared_layout.h"

namespace tegula::gpu {
namespace {

using namespace ir;

/// What tiles may take of a thread's registers; addresses and temporaries need the rest.
constexpr int64_t most_tile_registers = 208;

/// What the loop carries, and the largest product that it starts afresh, with that one's copy of half the width.
int64_t live_bytes(const Function& function, const Op& loop) {
  int64_t carried = 0;
  int64_t fresh = 0;
  for (Value result : loop.results)
    if (function.type(result).rank() > 1) carried += tile_bytes(function.type(result));
  function.walk(loop.regions[0], [&](const Op& op) {
    if (op.code == Opcode::Dot && constant_bits(function, op.operands[2]))
      fresh = std::max(fresh, tile_bytes(function.type(op.result())));
  });
  return carried + fresh * 3 / 2;
}

}  // namespace

Options choose_warps(const Function& function, const Target& target, Options options) {
  Team asked = target.team_of(options.num_warps);
  bool may_grow = asked.warps == asked.group && options.max_registers == 0;
  bool has_dots = false;
  int64_t bytes = 0;
  function.walk([&](const Op& op) {
    if (op.code == Opcode::InlineAsm) may_grow = false;  // It may look at the thread's number.
    if (op.code == Opcode::For) bytes = std::max(bytes, live_bytes(function, op));
    if (op.code != Opcode::Dot) return;
    has_dots = true;
    const MatrixInstruction* instruction = choose_instruction(function, op, target, asked);
    may_grow &= is_async(instruction) && function.type(op.result()).shape[0] >= 2 * instruction->rows;
  });
  bool spills = bytes > 4 * most_tile_registers * asked.threads();
  // Programs that wait for each other must all stay resident.
  if (may_grow && has_dots && spills && !analysis::communicates(function)) options.num_warps *= 2;
  return options;
}

}  // namespace tegula::gpu
