#include "gpu/schedule/passes.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "gpu/layout/coalescing.h"
#include "gpu/memory/shared_layout.h"
#include "gpu/retile/stacking.h"
#include "gpu/schedule/looking_ahead.h"
#include "ir/search.h"

namespace tegula::gpu {
namespace {

using namespace ir;

class LoadStacker : public LookingAhead {
 public:
  LoadStacker(const Function& function, int size, Assumptions& assumptions)
      : LookingAhead(function, assumptions), size_(size), facts_(function) {}

 private:
  /// The values of several iterations at once.
  struct Stack {
    BlockId body;
    Value are_real;
    std::map<Value, Value> values;
  };

  /// A cursor's later values come only one by one.
  bool needs_cursor(Value value, BlockId body) {
    if (source.block_of(value) != body) return false;
    const Op* op = source.definition(value);
    if (!op) return source.position(value) != 0;
    if (auto known = needs_cursor_.find(value); known != needs_cursor_.end()) return known->second;
    return needs_cursor_[value] = std::ranges::any_of(op->operands, [&](Value in) { return needs_cursor(in, body); });
  }

  /// Its pointers, mask and fill.
  Values stacked_operands(const Op& load, Stack& stack) {
    Values operands;
    for (Value operand : load.operands) operands.push_back(stacked(operand, stack));
    Value& mask = operands[1];
    mask = builder.apply(Opcode::And, {mask, spread(builder, stack.are_real, builder.type(mask).shape)});
    return operands;
  }

  Value stacked(Value value, Stack& stack) {
    if (source.block_of(value) != stack.body) return repeated(builder, mapped(value), size_);
    if (auto known = stack.values.find(value); known != stack.values.end()) return known->second;
    const Op& op = *source.definition(value);
    if (op.operands.empty())
      return repeated(builder, builder.create(op.code, {}, source.type(value), op.attributes), size_);
    if (op.code == Opcode::Load)
      return stack.values[value] = builder.apply(Opcode::Load, stacked_operands(op, stack), op.attributes);
    Op twin{.code = op.code, .attributes = op.attributes, .text = op.text};
    for (Value operand : op.operands) twin.operands.push_back(stacked(operand, stack));
    Type type = stacked_type(source.type(value), size_);
    return stack.values[value] = build_stacked(builder, std::move(twin), {&type, 1})[0];
  }

  /// Puts in shared memory what so many iterations from `first` on will load; zeros where that is masked off.
  void load_stack(BlockId body, const std::vector<const Op*>& loads, Value first, Value count) {
    Value steps = builder.resize(builder.iota(size_), builder.type(first).element);
    Stack stack{body, builder.compare(Compare::Lt, steps, builder.splat(count, {size_}))};
    stack.values[source.block(body).arguments[0]] = builder.add(builder.splat(first, {size_}), steps);
    for (const Op* load : loads) {
      builder.location = load->location;
      const Type& each = source.type(load->result());
      Values operands = stacked_operands(*load, stack);
      operands[2] = builder.constant(stacked_type(each, size_), 0);
      // Only matrices have an arrangement.
      if (!each.is_tile())
        for (Value& operand : operands) operand = builder.reshape(operand, {1, size_});
      Value tile = builder.apply(Opcode::Load, operands, load->attributes);
      int axis = each.is_tile() ? std::max(1 + coalescing_of(source, facts_, *load).axis, each.rank() - 1) : 1;
      stacks_[load->id] = builder.create(Opcode::ToShared, {tile}, slab_type(target, builder.type(tile), axis));
    }
  }

  Values run_iteration(BlockId body, Value first, Value step, const Values& carried) {
    step_ = builder.resize(step, Scalar::I32);
    Values arguments{builder.add(first, step)};
    arguments.append(carried);
    return inline_block(body, arguments);
  }

  /// Whole stacks run unrolled, and what is left in a loop of its own.
  void stack_loop(const Op& loop, const std::vector<const Op*>& loads) {
    BlockId body = loop.regions[0];
    Value count = builder.apply_constant(Opcode::SMax, mapped(loop.operands[0]), 0);
    auto number = [&, type = builder.type(count)](int64_t value) { return builder.integer(type, value); };
    auto run_whole = [&](Value index, Values carried) {
      Value first = builder.mul(index, number(size_));
      load_stack(body, loads, first, number(size_));
      for (int step = 0; step < size_; ++step) carried = run_iteration(body, first, number(step), carried);
      return carried;
    };
    Value wholes = builder.apply(Opcode::UDiv, {count, number(size_)});
    Values results = mapped(loop.operands.from(1));
    if (constant_bits(target, wholes) != 0) results = builder.loop(wholes, results, run_whole, {{Attr::Unroll, size_}});

    Value first = builder.mul(wholes, number(size_)), left = builder.apply(Opcode::And, {count, number(size_ - 1)});
    if (constant_bits(target, left) != 0) {
      load_stack(body, loads, first, left);
      results = builder.loop(
          left, results, [&](Value step, const Values& carried) { return run_iteration(body, first, step, carried); });
    }
    map(loop.results, results);
  }

  Value read(const Op& load, Value stack) {
    Value own = builder.create(Opcode::FromStack, {stack, step_}, source.type(load.result()));
    if (constant_bits(source, load.operands[2]) == 0) return own;
    return builder.select(mapped(load.operands[1]), own, mapped(load.operands[2]));
  }

  void rewrite(const Op& op) override {
    if (auto stack = stacks_.find(op.id); stack != stacks_.end()) return map(op.result(), read(op, stack->second));
    if (!may_look_ahead(op) || has_op(source, Opcode::Dot, op.regions[0])) return copy(op);
    std::vector<const Op*> loads = foreseeable_loads(op);
    std::erase_if(loads, [&](const Op* load) { return needs_cursor(load->result(), load->block); });
    loads.empty() ? copy(op) : stack_loop(op, loads);
  }

  int size_;
  analysis::Facts facts_;
  std::map<Value, bool> needs_cursor_;
  std::map<OpId, Value> stacks_;
  Value step_;  ///< Of the iteration at hand, within its stack.
};

}  // namespace

Function stack_loads(const Function& function, int size, Assumptions& assumptions) {
  return LoadStacker(function, size, assumptions).run();
}

}  // namespace tegula::gpu
