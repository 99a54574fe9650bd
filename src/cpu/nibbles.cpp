#include "cpu/nibbles.h"

#include <algorithm>
#include <ranges>

#include "llvm/arithmetic.h"

namespace tegula::cpu {
namespace {

using ir::Op;
using ir::Opcode;
using ir::Value;

constexpr int entry_count = 16, register_bits = 512;
constexpr size_t longest_chain = 8;

/// The one operand that is not a scalar's splat, of an op whose code has no branches and so can leave its loop.
Value varying_operand(const ir::Function& function, const Op& op) {
  using enum Opcode;
  constexpr Opcode plain[] = {Add,   Sub,  Mul,  And,  Or,   Xor,   Shl,  AShr, LShr,
                              Trunc, SExt, ZExt, SToF, UToF, FCast, FAdd, FSub, FMul};
  auto varies = [&](Value operand) { return function.definition(operand, Splat) == nullptr; };
  bool is_link = std::ranges::count(plain, op.code) != 0 &&
                 op.get<ir::Rounding>(ir::Attr::Rounding) == ir::Rounding::NearestEven &&
                 std::ranges::count_if(op.operands, varies) == 1;
  return is_link ? *std::ranges::find_if(op.operands, varies) : Value();
}

Reg entries_of(Frame& frame, std::span<const Op* const> chain, Value nibble) {
  Reg entries = frame.emitter.ramp(frame.lane(nibble), entry_count);
  for (const Op* op : std::views::reverse(chain)) {
    Regs operands;
    for (Value operand : op->operands) {
      const Op* splat = frame.function.definition(operand, Opcode::Splat);
      operands.push_back(splat ? frame.scalar(splat->operands[0]) : entries);
    }
    entries = apply_elementwise(frame.function, *op, operands);
  }
  return entries;
}

}  // namespace

std::optional<NibbleTable> tabulate(Frame& frame, Value tile) {
  const ir::Function& function = frame.function;
  const Target& target = frame.emitter.target();
  if (target.lanes != entry_count || target.features.find("+avx512bw") == std::string::npos ||
      !is_float(function.type(tile).element) || frame.lane(tile).bits > 32)
    return std::nullopt;
  SmallVector<const Op*> chain;
  while (!is_integer(function.type(tile).element) || frame.lane(tile).bits < 8 ||
         !frame.facts(tile).range.within(0, entry_count - 1)) {
    const Op* op = frame.recipe(tile);
    tile = op && chain.size() < longest_chain ? varying_operand(function, *op) : Value();
    if (!tile) return std::nullopt;
    chain.push_back(op);
  }
  const Op* masking = frame.recipe(tile);
  bool only_masks =
      masking && masking->code == Opcode::And && constant_integer(function, masking->operands[1]) == entry_count - 1;
  if (chain.size() == 1 && !only_masks && frame.lane(chain[0]->result()).bits == 32) return std::nullopt;
  return NibbleTable{only_masks ? masking->operands[0] : tile, entries_of(frame, chain, tile)};
}

Reg look_up(Reg entries, Reg indices) {
  int lanes = register_bits / indices.lane().bits;
  if (indices.lanes() > lanes) {
    int half = indices.lanes() / 2;
    auto part = [&](int first) {
      return look_up(entries, shuffle(indices, indices, half, [&](int i) { return first + i; }));
    };
    Reg low = part(0);
    return shuffle(low, part(half), indices.lanes(), std::identity());
  }
  Reg table = shuffle(entries, entries, lanes, [](int i) { return i % entry_count; });
  const char* name = lanes == entry_count ? "llvm.x86.avx512.permvar.si.512" : "llvm.x86.avx512.permvar.hi.512";
  return entries.emitter->call_intrinsic(name, {}, {table, indices}).bitcast(entries.lane());
}

}  // namespace tegula::cpu
