#include "gpu/tma/interior.h"

#include <map>

namespace tegula::gpu {
namespace {

using namespace ir;

struct InteriorFinder {
  const Function& source;
  const analysis::Facts& facts;
  Builder& builder;
  const std::function<Value(Value)>& mapped;

  /// A tile's first or last element; none if it does not follow from scalars in a few steps.
  Value corner(Value tile, bool is_last, int depth = 0) const {
    if (!source.type(tile).is_tile()) return mapped(tile);
    const Op* op = source.definition(tile);
    if (!op || depth > 6) return {};
    if (op->code == Opcode::Iota) return builder.i32(is_last ? source.type(tile).shape[0] - 1 : 0);
    if (op->code == Opcode::Splat || op->code == Opcode::Broadcast || op->code == Opcode::Reshape ||
        op->code == Opcode::Hint)
      return corner(op->operands[0], is_last, depth);
    if (!has_trait(op->code, Elementwise) || op->code == Opcode::Call) return {};
    Values operands;
    for (Value operand : op->operands) {
      operands.push_back(corner(operand, is_last, depth + 1));
      if (!operands.back()) return {};
    }
    return builder.create(op->code, operands, source.type(tile).element, op->attributes);
  }

  /// How many axes a tile counts up along, if it is constant along all others; else more than one.
  int counting_axes(Value tile) const {
    const Shape& shape = source.type(tile).shape;
    int counting = 0;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const analysis::AxisFacts& along = facts.surely_of(tile).axes[axis];
      if (shape[axis] == 1 || facts.surely_of(tile).constancy(static_cast<int>(axis)) >= shape[axis]) continue;
      counting += along.step == 1 && along.run >= shape[axis] ? 1 : 2;
    }
    return counting;
  }

  /// A bound that holds at both ends of an index holds between them, unless the index wraps.
  Value holds_throughout(const Op& test) const {
    auto how = test.get<Compare>(Attr::Compare);
    Value lhs = test.operands[0], rhs = test.operands[1];
    bool is_wide = bit_width(source.type(lhs).element) >= 32;
    if (how == Compare::Eq || how == Compare::Ne || !is_wide || counting_axes(lhs) + counting_axes(rhs) > 1) return {};
    Value holds = builder.boolean(true);
    for (Value side : {lhs, rhs}) {
      Value first = corner(side, false), last = corner(side, true);
      if (!first || !last) return {};
      holds = both(holds, builder.compare(how >= Compare::ULt ? Compare::ULe : Compare::Le, first, last));
    }
    for (bool is_last : {false, true})
      holds = both(holds, builder.compare(how, corner(lhs, is_last), corner(rhs, is_last)));
    return holds;
  }

  Value both(Value a, Value b) const { return builder.apply(Opcode::And, {a, b}); }

  Interior find(Value mask) {
    auto known = found.find(mask);
    return known != found.end() ? known->second : found[mask] = take_apart(mask);
  }

  Interior take_apart(Value mask) {
    const Op* op = source.definition(mask);
    if (op && op->code == Opcode::And) {
      Interior first = find(op->operands[0]), second = find(op->operands[1]);
      return {both(first.holds, second.holds), both(first.rest, second.rest)};
    }
    if (op && op->code == Opcode::Broadcast) {
      Interior inner = find(op->operands[0]);
      return {inner.holds, builder.create(op->code, {inner.rest}, source.type(mask), op->attributes)};
    }
    Value holds = op && op->code == Opcode::ICmp ? holds_throughout(*op) : Value();
    return holds ? Interior{holds, builder.constant(source.type(mask), 1)}
                 : Interior{builder.boolean(true), mapped(mask)};
  }

  std::map<Value, Interior> found = {};
};

}  // namespace

Interior interior_of(Value mask, const Function& source, const analysis::Facts& facts, Builder& builder,
                     const std::function<Value(Value)>& mapped) {
  return InteriorFinder{source, facts, builder, mapped}.find(mask);
}

}  // namespace tegula::gpu
