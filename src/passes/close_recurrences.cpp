#include "passes/close_recurrences.h"

#include <vector>

#include "ir/rewriter.h"

namespace tegula::passes {
namespace {

using namespace ir;

/// One invariant that an iteration adds to a carried value.
struct Increment {
  const Op* op;  ///< An add, sub or add_ptr.
  Value amount;
};
using Increments = SmallVector<Increment>;

/// Hoisting leaves splats and broadcasts in the loop.
bool is_invariant(const Function& function, BlockId body, Value value) {
  if (function.block_of(value) != body) return true;
  const Op* op = function.definition(value);
  return op && (op->code == Opcode::Splat || op->code == Opcode::Broadcast) &&
         is_invariant(function, body, op->operands[0]);
}

/// The chain of increments that leads from one carried value to the next; empty if anything else does.
Increments increments_of(const Function& function, const Op& loop, size_t carried) {
  BlockId body = loop.regions[0];
  Value argument = function.block(body).arguments[1 + carried];
  Value next = function.terminator(body).operands[carried];
  Increments increments;
  while (next != argument) {
    const Op* op = function.definition(next);
    // A hint on the carried value itself stays in the body, so the closed form loses nothing.
    if (op && op->code == Opcode::Hint && op->operands[0] == argument) break;
    if (!op || (op->code != Opcode::Add && op->code != Opcode::Sub && op->code != Opcode::AddPtr)) return {};
    size_t amount = op->code == Opcode::Add && is_invariant(function, body, op->operands[0]) ? 0 : 1;
    next = op->operands[1 - amount];
    if (!is_invariant(function, body, op->operands[amount]) || function.block_of(next) != body) return {};
    increments.push_back({op, op->operands[amount]});
  }
  return increments;
}

class RecurrenceCloser : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    if (op.code != Opcode::For) return copy(op);
    BlockId body = op.regions[0];
    Value count = mapped(op.operands[0]);
    Values initial = mapped(op.operands.from(1));
    std::vector<Increments> increments;
    for (size_t i = 0; i < initial.size(); ++i) increments.push_back(increments_of(source, op, i));

    // The carried values that this makes unused are dropped with the rest of the dead code.
    auto close = [&](Values values, Value trips) {
      for (size_t i = 0; i < values.size(); ++i)
        if (!increments[i].empty()) values[i] = advance(initial[i], increments[i], trips);
      return values;
    };
    auto fill = [&](Value index, const Values& carried) {
      Values closed = close(carried, index);
      closed.insert_at(0, index);
      return inline_block(body, closed);
    };
    Values results = builder.loop(count, initial, fill, op.attributes);
    map(op.results, close(results, builder.apply_constant(Opcode::SMax, count, 0)));
  }

  /// An invariant, also where the splats and broadcasts that the loop makes of it are not in scope.
  Value rebuilt(Value amount) {
    const Op* op = source.definition(amount);
    if (!op || (op->code != Opcode::Splat && op->code != Opcode::Broadcast)) return mapped(amount);
    return builder.create(op->code, {rebuilt(op->operands[0])}, source.type(amount), op->attributes);
  }

  /// Each step of a pointer is sign-extended before it is added, so their total needs 64 bits.
  Value advance(Value value, const Increments& increments, Value trips) {
    Type type = target.type(value);
    Scalar element = type.element == Scalar::Ptr ? Scalar::I64 : type.element;
    Value times = builder.splat(builder.resize(trips, element), type.shape);
    for (const auto& [op, amount] : increments) {
      Value total = builder.mul(times, builder.resize(rebuilt(amount), element));
      value = builder.apply(op->code, {value, total}, op->attributes);
    }
    return value;
  }
};

}  // namespace

bool has_recurrences(const Function& function) {
  bool found = false;
  function.walk([&](const Op& op) {
    for (size_t i = 0; op.code == Opcode::For && i < op.results.size(); ++i)
      found |= !increments_of(function, op, i).empty();
  });
  return found;
}

Function close_recurrences(const Function& function) { return RecurrenceCloser(function).run(); }

}  // namespace tegula::passes
