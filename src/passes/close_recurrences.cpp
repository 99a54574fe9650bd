#include "passes/passes.h"

#include <vector>

#include "ir/rewriter.h"

namespace tegula::passes {
namespace {

using namespace ir;

/// One thing that an iteration adds to a carried value.
struct Increment {
  const Op* op;  ///< An add, sub or add_ptr.
  Value amount;
  bool varies;  ///< Then `amount` is the scalar that is added to every element; otherwise it is invariant.
};
using Increments = SmallVector<Increment>;

/// Hoisting leaves splats and broadcasts in the loop.
bool is_invariant(const Function& function, BlockId body, Value value) {
  if (function.block_of(value) != body) return true;
  const Op* op = function.definition(value);
  return op && (op->code == Opcode::Splat || op->code == Opcode::Broadcast) &&
         is_invariant(function, body, op->operands[0]);
}

/// None if the value is not a tile of one scalar.
Value splat_scalar(const Function& function, Value value) {
  const Op* op = function.definition(value);
  if (op && op->code == Opcode::Broadcast) return splat_scalar(function, op->operands[0]);
  return op && op->code == Opcode::Splat ? op->operands[0] : Value();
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
    auto is_amount = [&](Value value) { return is_invariant(function, body, value) || splat_scalar(function, value); };
    size_t side = op->code == Opcode::Add && is_amount(op->operands[0]) ? 0 : 1;
    Value amount = op->operands[side];
    next = op->operands[1 - side];
    if (!is_amount(amount) || function.block_of(next) != body) return {};
    bool varies = !is_invariant(function, body, amount);
    increments.push_back({op, varies ? splat_scalar(function, amount) : amount, varies});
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
    size_t own = initial.size();
    for (size_t i = 0; i < own; ++i) increments.push_back(increments_of(source, op, i));
    // The loop also carries the total of each amount that varies.
    Values amounts;
    for (size_t i = 0; i < own; ++i) {
      for (const Increment& increment : increments[i]) {
        if (!increment.varies) continue;
        amounts.push_back(increment.amount);
        initial.push_back(builder.integer(total_type(initial[i]), 0));
      }
    }

    // The carried values that this makes unused are dropped with the rest of the dead code.
    auto close = [&](Values values, Value trips) {
      const Value* totals = values.data() + own;
      for (size_t i = 0; i < own; ++i)
        if (!increments[i].empty()) values[i] = advance(initial[i], increments[i], trips, totals);
      values.resize(own);
      return values;
    };
    auto fill = [&](Value index, const Values& carried) {
      Values closed = close(carried, index);
      closed.insert_at(0, index);
      Values next = inline_block(body, closed);
      for (size_t i = 0; i < amounts.size(); ++i) {
        Value total = carried[own + i];
        next.push_back(builder.add(total, builder.resize(mapped(amounts[i]), target.type(total).element)));
      }
      return next;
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
  Scalar total_type(Value value) const {
    Scalar element = target.type(value).element;
    return element == Scalar::Ptr ? Scalar::I64 : element;
  }

  /// Takes one of the `totals` for each increment that varies.
  Value advance(Value value, const Increments& increments, Value trips, const Value*& totals) {
    Shape shape = target.type(value).shape;
    Scalar element = total_type(value);
    Value times = builder.splat(builder.resize(trips, element), shape);
    for (const auto& [op, amount, varies] : increments) {
      Value total =
          varies ? builder.splat(*totals++, shape) : builder.mul(times, builder.resize(rebuilt(amount), element));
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
