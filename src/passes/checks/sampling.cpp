#include "passes/checks/sampling.h"

#include <map>
#include <set>
#include <vector>

namespace tegula::passes {
namespace {

using namespace ir;
using Coordinates = std::vector<Value>;

class Sampler {
 public:
  Sampler(Builder& builder, Value places) : builder_(builder), places_(builder.type(places)) {}

  Coordinates coordinates(Value place, const Shape& shape) {
    Coordinates at(shape.size());
    for (size_t axis = shape.size(); axis-- > 0;) {
      at[axis] = builder_.apply_constant(Opcode::URem, place, shape[axis]);
      place = builder_.apply_constant(Opcode::UDiv, place, shape[axis]);
    }
    return at;
  }

  Value element(Value value, const Coordinates& at) {
    if (!builder_.type(value).is_tile()) return builder_.splat(value, places_.shape);
    Value& known = known_[{value, at}];
    if (!known) known = element(*builder_.function().definition(value), at);
    return known;
  }

 private:
  Value element(const Op& op, const Coordinates& at) {
    if (op.code == Opcode::Iota) return at[0];
    if (has_trait(op.code, Elementwise)) {
      Op twin{.code = op.code, .attributes = op.attributes, .text = op.text};
      for (Value operand : op.operands) twin.operands.push_back(element(operand, at));
      Type type = places_.with(builder_.type(op.result()).element);
      return builder_.create(std::move(twin), {&type, 1})[0];
    }
    const Shape& from = builder_.type(op.operands[0]).shape;
    SmallVector<int32_t> axes = op.attributes.list(Attr::Axes);
    Value zero = builder_.integer(places_, 0);
    Coordinates inner(from.size(), zero);
    for (size_t i = 0; i < axes.size(); ++i) {
      if (op.code == Opcode::Transpose) inner[axes[i]] = at[i];
      if (op.code == Opcode::Broadcast && from[i] > 1) inner[i] = at[axes[i]];
    }
    if (op.code == Opcode::Reshape) {
      Value place = zero;
      for (size_t i = 0; i < at.size(); ++i)
        place = builder_.add(builder_.apply_constant(Opcode::Mul, place, builder_.type(op.result()).shape[i]), at[i]);
      inner = coordinates(place, from);
    }
    return element(op.operands[0], inner);
  }

  Builder& builder_;
  Type places_;
  std::map<std::pair<Value, Coordinates>, Value> known_;
};

}  // namespace

bool only_moves(const Op& op) {
  return op.code == Opcode::Splat || op.code == Opcode::Broadcast || op.code == Opcode::Transpose ||
         op.code == Opcode::Reshape;
}

Value reduced(Builder& builder, Opcode combiner, Value tile) {
  while (builder.type(tile).is_tile()) {
    Type result = builder.type(tile);
    result.shape.pop_back();
    std::vector<Type> pair(2, Type(result.element));
    BlockId region = builder.region(pair, [&](const Values& in) { return Values{builder.apply(combiner, in)}; });
    tile = builder.create(
        {.code = Opcode::Reduce, .operands = {tile}, .attributes = {{Attr::Axis, result.rank()}}, .regions = {region}},
        {&result, 1})[0];
  }
  return tile;
}

bool can_sample(const Function& function, Value tile) {
  std::set<Value> seen;
  for (Values open{tile}; !open.empty();) {
    Value value = open.back();
    open.pop_back();
    if (!function.type(value).is_tile() || !seen.insert(value).second) continue;
    const Op* op = function.definition(value);
    if (!op || !(has_trait(op->code, Elementwise) || op->code == Opcode::Iota || only_moves(*op))) return false;
    open.append(op->operands);
  }
  return true;
}

Value sample(Builder& builder, Value tile, Value places) {
  Sampler sampler(builder, places);
  return sampler.element(tile, sampler.coordinates(places, builder.type(tile).shape));
}

}  // namespace tegula::passes
