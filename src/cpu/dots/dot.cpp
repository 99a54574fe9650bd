#include "cpu/dots/dot.h"

#include <algorithm>

#include "cpu/dots/micro_kernel.h"
#include "cpu/dots/packing.h"

namespace tegula::cpu {
namespace {

using ir::Op;
using ir::Opcode;

/// What products of less than `least_depth` are batched up to.
constexpr int64_t batch_depth = 64;

Reg address_slot(Reg addresses, Reg iteration, int operand) {
  return addresses.advanced((iteration * 2 + operand) * 8);
}

/// Whether the `dot` only adds to a variable that nothing else in the loop looks at.
bool only_accumulates(const Frame& frame, const Op& loop, const Op& dot) {
  const ir::Function& function = frame.function;
  ir::Value sums = dot.operands[2];
  return loop.code == Opcode::For && !function.definition(sums) && function.block_of(sums) == dot.block &&
         function.terminator(dot.block).operands[function.position(sums) - 1] == dot.result() &&
         frame.plan.uses(sums) == 1 && frame.plan.uses(dot.result()) == 1 && frame.plan.may_overwrite(dot, sums) &&
         bit_width(function.type(sums).element) >= 32;
}

}  // namespace

void Dots::prepare(const Op& loop) {
  for (ir::OpId id : frame_.function.block(loop.regions[0]).ops) {
    const Op& dot = frame_.function.op(id);
    if (dot.code != Opcode::Dot) continue;
    auto allocate = [&](int64_t bytes) { return frame_.arena.allocate(bytes, frame_.plan.position(loop)); };
    PackedOperand operands[] = {{frame_, dot, 0}, {frame_, dot, 1}};
    Prepared prepared;
    for (int i : {0, 1}) {
      if (frame_.function.block_of(operands[i].tile()) == dot.block || operands[i].in_place()) continue;
      Reg address = allocate(operands[i].bytes());
      operands[i].pack(address);
      prepared.invariant[i] = operands[i].at(address);
    }
    auto is_loaded_here = [&](const PackedOperand& operand) {
      return frame_.function.block_of(operand.tile()) == dot.block && !frame_.plan.is_stored(operand.tile());
    };
    if (int64_t depth = Blocking(frame_, dot).depth;
        depth < least_depth && only_accumulates(frame_, loop, dot) && std::ranges::all_of(operands, is_loaded_here)) {
      prepared.batch = static_cast<int>(batch_depth / depth);
      for (int i : {0, 1}) prepared.scratch[i] = allocate(prepared.batch * operands[i].bytes());
      prepared.addresses = allocate(int64_t{prepared.batch} * 2 * 8);
    }
    prepared_[id.index] = prepared;
  }
}

void Dots::lower(const Op& dot, const Buffer& result) {
  const Prepared& prepared = prepared_[dot.id.index];
  if (prepared.batch > 1) return lower_in_batches(dot, result, prepared);
  Factors factors;
  Terms terms{frame_.emitter.index(1), 1, [&](Reg) { return factors; }};
  for (int i : {0, 1}) {
    PackedOperand operand(frame_, dot, i);
    factors[i] = prepared.invariant[i] ? prepared.invariant[i] : operand.in_place();
    if (factors[i]) continue;
    Reg scratch = frame_.arena.allocate(operand.bytes(), frame_.plan.position(dot));
    factors[i] =
        operand.at(reuse_.packed(operand.tile(), scratch, operand.bytes(), 1, [&](Reg at) { operand.pack(at); }));
    if (factors[i].base != scratch)
      terms.upcoming.push_back({factors[i].base.advanced(frame_.emitter.index(operand.bytes())), operand.bytes()});
  }
  multiply(frame_, dot, result, terms);
}

void Dots::lower_in_batches(const Op& dot, const Buffer& result, const Prepared& prepared) {
  Emitter& emitter = frame_.emitter;
  const ir::Block& body = frame_.function.block(dot.block);
  Reg index = frame_.scalar(body.arguments[0]), count = frame_.scalar(frame_.function.op(body.owner).operands[0]);
  Reg place = urem(index, prepared.batch).to_int(64);
  PackedOperand operands[] = {{frame_, dot, 0}, {frame_, dot, 1}};
  Terms terms{place + 1, prepared.batch};
  for (int i : {0, 1}) {
    const PackedOperand& operand = operands[i];
    Reg address = reuse_.packed(operand.tile(), prepared.scratch[i].advanced(place * operand.bytes()), operand.bytes(),
                                prepared.batch, [&](Reg at) { operand.pack(at); });
    emitter.store(address_slot(prepared.addresses, place, i), address);
    terms.upcoming.push_back({address.advanced(emitter.index(operand.bytes())), operand.bytes() * prepared.batch});
  }
  terms.factors = [&](Reg term) {
    Factors found;
    for (int i : {0, 1})
      found[i] = operands[i].at(emitter.load(address_slot(prepared.addresses, term, i), address_lane));
    return found;
  };
  emitter.when(equal(place, prepared.batch - 1) | equal(index + 1, count),
               [&] { multiply(frame_, dot, result, terms); });
}

}  // namespace tegula::cpu
