#include <algorithm>
#include <vector>

#include "ir/rewriter.h"

namespace tegula::ir {
namespace {

bool is_control_flow(const Op& op) {
  return op.code == Opcode::For || op.code == Opcode::While || op.code == Opcode::If;
}

/// Where the values that a loop or branch carries begin, among its region's arguments and among what that yields.
/// Among a loop's operands they begin at 1.
size_t first_carried_argument(const Op& op) { return op.code == Opcode::For ? 1 : 0; }
size_t first_carried_yield(const Op& op) { return op.code == Opcode::While ? 1 : 0; }

/// Marks from the ops that have effects. A carried value is live as a whole: its initial value, argument, yields and
/// result go together, and the result stands for all of them.
bool passes_registers_on(const Op& op) { return op.code == Opcode::WgmmaFence || op.code == Opcode::WgmmaWait; }

class Liveness {
 public:
  explicit Liveness(const Function& function)
      : function_(function), ops_(function.op_count()), values_(function.value_count()) {
    for (Value value : function.terminator(Function::body()).operands) need(value);
    function.walk([&](const Op& op) {
      unsigned traits = op.regions.empty() ? traits_of(function, op) : info(op.code).traits;
      // Left to drop an unused wgmma itself, ptxas up to 13.0 can drop values that it shares with other code.
      if ((traits & (Writes | Effect)) && op.code != Opcode::Wgmma) need(op);
    });
    while (!pending_.empty()) {
      Value value = pending_.back();
      pending_.pop_back();
      trace(value);
    }
  }

  bool is_live(OpId op) const { return ops_[op.index]; }
  bool is_live(Value value) const { return values_[value.index]; }

 private:
  void need(Value value) {
    if (values_[value.index]) return;
    values_[value.index] = true;
    pending_.push_back(value);
  }

  void need(const Op& op) {
    if (ops_[op.id.index]) return;
    ops_[op.id.index] = true;
    if (OpId owner = function_.block(op.block).owner) need(function_.op(owner));
    if (is_control_flow(op)) {
      need(op.operands[0]);
      if (op.code == Opcode::While) need(function_.terminator(op.regions[0]).operands[0]);
      return;
    }
    if (passes_registers_on(op)) return;
    for (Value operand : op.operands) need(operand);
    for (BlockId region : op.regions)
      for (Value yielded : function_.terminator(region).operands) need(yielded);
  }

  void trace(Value value) {
    size_t position = function_.position(value);
    if (const Op* op = function_.definition(value)) {
      need(*op);
      if (passes_registers_on(*op)) need(op->operands[position]);
      if (!is_control_flow(*op)) return;
      if (op->code != Opcode::If) need(op->operands[1 + position]);
      for (BlockId region : op->regions)
        need(function_.terminator(region).operands[first_carried_yield(*op) + position]);
    } else if (OpId owner = function_.block(function_.block_of(value)).owner) {
      const Op& loop = function_.op(owner);
      if (is_control_flow(loop) && position >= first_carried_argument(loop))
        need(loop.results[position - first_carried_argument(loop)]);
    }
  }

  const Function& function_;
  std::vector<uint8_t> ops_;
  std::vector<uint8_t> values_;
  std::vector<Value> pending_;
};

void drop_carried_values(Function& function, Op& op, const Liveness& liveness) {
  size_t before = op.results.size();
  for (size_t i = before; i-- > 0;) {
    if (liveness.is_live(op.results[i])) continue;
    op.results.erase_at(i);
    for (BlockId region : op.regions)
      function.op(function.block(region).ops.back()).operands.erase_at(first_carried_yield(op) + i);
    if (op.code == Opcode::If) continue;
    op.operands.erase_at(1 + i);
    function.block(op.regions[0]).arguments.erase_at(first_carried_argument(op) + i);
  }
  if (op.results.size() == before) return;
  function.renumber(op.results);
  function.renumber(function.block(op.regions[0]).arguments);
}

/// A wait keeps every result of a wgmma that runs, since all of them are in flight.
void drop_passed_registers(Function& function, Op& op, const Liveness& liveness) {
  for (size_t i = op.results.size(); i-- > 0;) {
    const Op* wgmma = function.definition(op.operands[i], Opcode::Wgmma);
    if (liveness.is_live(op.results[i]) || (wgmma && liveness.is_live(wgmma->id))) continue;
    op.results.erase_at(i);
    op.operands.erase_at(i);
  }
  function.renumber(op.results);
}

void sweep(Function& function, BlockId block, const Liveness& liveness) {
  std::vector<OpId>& ops = function.block(block).ops;
  OpId terminator = ops.back();
  std::erase_if(ops, [&](OpId id) { return id != terminator && !liveness.is_live(id); });
  for (OpId id : ops) {
    Op& op = function.op(id);
    if (is_control_flow(op)) drop_carried_values(function, op, liveness);
    if (passes_registers_on(op)) drop_passed_registers(function, op, liveness);
    for (BlockId region : op.regions) sweep(function, region, liveness);
  }
}

}  // namespace

void remove_dead_code(Function& function) { sweep(function, Function::body(), Liveness(function)); }

}  // namespace tegula::ir
