// Ops whose meaning is in their text: asserts, prints and inline assembly.

#include <algorithm>

#include "gpu/lower/lowering.h"

namespace tegula::gpu::lower {
namespace {

using namespace ir;

void lower_assert(Lowering& lowering, const Op& op) {
  Value holds = lowering.builder.boolean(true);
  for (Value condition : lowering.registers(op.operands[0])) holds = lowering.both(holds, condition);
  lowering.builder.emit(Opcode::Assert, {holds}, op.attributes, op.text);
}

void lower_print(Lowering& lowering, const Op& op) {
  Layout layout = lowering.layout(op.operands[0]);
  for (int r = 0; r < register_count(layout); ++r) {
    Values operands;
    for (Value operand : op.operands) operands.push_back(lowering.registers(operand)[r]);
    operands[0] = lowering.both(operands[0], lowering.is_first_copy(copy_bits(layout)));
    lowering.builder.emit(Opcode::Print, operands, op.attributes, op.text);
  }
}

/// A pack is a run along the last axis, perhaps with padding after it. Elements narrower than a register share one.
void lower_inline_asm(Lowering& lowering, const Op& op) {
  size_t pack = std::max<size_t>(op.get(Attr::Pack), 1);
  Layout layout = lowering.layout(op.results.empty() ? op.operands[0] : op.result());
  SmallVector<int, 8> pack_bits;
  for (uint32_t basis = 1; basis < pack; basis *= 2) pack_bits.push_back(find_basis(layout.registers, basis));
  auto element_of = [&](Value value) { return lowering.source.type(value).element; };
  std::vector<Registers> results(op.results.size(), Registers(register_count(layout)));
  for (int first = 0; first < register_count(layout); ++first) {
    if (first & mask_of(pack_bits)) continue;
    SmallVector<int, 16> run = spanned(first, pack_bits);
    Op lowered{.code = op.code, .attributes = {{Attr::Impure, op.get(Attr::Impure)}}, .text = op.text};
    for (Value operand : op.operands)
      lowered.operands.append(lowering.pack(pick(lowering.registers(operand), {run.data(), pack})));
    std::vector<Type> types;
    for (Value result : op.results)
      for (const Type& type : lowering.word_types(element_of(result), pack)) types.push_back(type);
    Values words = lowering.builder.create(lowered, types);
    size_t next = 0;
    for (size_t i = 0; i < results.size(); ++i) {
      size_t own = lowering.word_types(element_of(op.results[i]), pack).size();
      Values elements = lowering.unpack({&words[next], own}, element_of(op.results[i]));
      for (size_t place = 0; place < run.size(); ++place) results[i][run[place]] = elements[place % pack];
      next += own;
    }
  }
  for (size_t i = 0; i < results.size(); ++i) lowering.define(op.results[i], std::move(results[i]));
}

}  // namespace

void lower_foreign_op(Lowering& lowering, const Op& op) {
  if (op.code == Opcode::Assert) return lower_assert(lowering, op);
  if (op.code == Opcode::Print) return lower_print(lowering, op);
  if (op.operands.empty() && op.results.empty()) return lowering.builder.emit(op.code, {}, op.attributes, op.text);
  lower_inline_asm(lowering, op);
}

}  // namespace tegula::gpu::lower
