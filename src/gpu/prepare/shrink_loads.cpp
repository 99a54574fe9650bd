#include "gpu/prepare/passes.h"

#include <algorithm>
#include <map>
#include <utility>
#include <vector>

#include "analysis/facts.h"
#include "gpu/dots/uses.h"
#include "ir/rewriter.h"
#include "ir/search.h"
#include "support/bits.h"

namespace tegula::gpu {
namespace {

using namespace ir;

/// Along each axis, the distance between the elements that are kept.
using Strides = std::vector<int32_t>;

class LoadShrinker : public Rewriter {
 public:
  explicit LoadShrinker(const Function& function)
      : Rewriter(function), facts_(function), feeds_dot_(find_dot_feeders(function)) {}

 private:
  /// Every so many elements of a tile of indices, computed by themselves; none if its ops do not allow that.
  Value sample(Value value, const Strides& strides) {
    if (std::ranges::all_of(strides, [](int32_t stride) { return stride == 1; })) return mapped(value);
    const Op* op = source.definition(value);
    if (!op) return {};
    if (auto known = samples_.find({value, strides}); known != samples_.end()) return known->second;
    Type type = source.type(value);
    for (int axis = 0; axis < type.rank(); ++axis) type.shape[axis] /= strides[axis];
    return samples_[{value, strides}] = sample(*op, strides, type);
  }

  Value sample(const Op& op, const Strides& strides, const Type& type) {
    if (op.code == Opcode::Splat) return builder.splat(mapped(op.operands[0]), type.shape);
    if (op.code == Opcode::Iota) return builder.apply_constant(Opcode::Mul, builder.iota(type.shape[0]), strides[0]);
    if (op.code == Opcode::Broadcast) {
      SmallVector<int32_t> axes = op.attributes.list(Attr::Axes);
      Strides inner;
      for (int32_t axis : axes)
        inner.push_back(std::min(strides[axis], source.type(op.operands[0]).shape[inner.size()]));
      Value tile = sample(op.operands[0], inner);
      return tile ? builder.broadcast(tile, type.shape, axes) : tile;
    }
    if (!has_trait(op.code, Elementwise)) return {};

    bool counts = type.rank() == 1 && counts_groups(op, strides[0]);
    Op sampled{.code = op.code, .attributes = op.attributes, .text = op.text};
    for (Value operand : op.operands)
      sampled.operands.push_back(sample(operand, counts ? Strides{source.type(operand).shape[0]} : strides));
    if (std::ranges::count(sampled.operands, Value()) != 0) return {};
    Type result = counts ? Type(type.element, {1}) : type;
    Value tile = builder.create(std::move(sampled), {&result, 1})[0];
    if (!counts) return tile;
    // In this form the index is plainly contiguous, which a tensor map needs.
    Value first = builder.splat(builder.reshape(tile, {}), type.shape);
    return builder.add(first, builder.resize(builder.iota(type.shape[0]), type.element));
  }

  /// Whether an op divides consecutive numbers by `group`, so that its samples are consecutive too.
  bool counts_groups(const Op& op, int32_t group) const {
    bool shifts = op.code == Opcode::LShr || op.code == Opcode::AShr;
    if (!shifts && op.code != Opcode::UDiv && op.code != Opcode::SDiv) return false;
    const analysis::AxisFacts& dividend = facts_.surely_of(op.operands[0]).axes[0];
    int32_t extent = source.type(op.result()).shape[0];
    return constant_integer(source, op.operands[1]) == (shifts ? log2_of(group) : group) && dividend.step == 1 &&
           dividend.run >= extent && dividend.divisibility >= extent;
  }

  Value shrunk(const Op& load) {
    const Shape& shape = source.type(load.result()).shape;
    Strides repeats;
    for (int axis : {0, 1}) {
      int64_t run = shape[axis];
      for (Value operand : load.operands) run = std::min(run, facts_.surely_of(operand).constancy(axis));
      repeats.push_back(static_cast<int32_t>(run));
    }
    if (repeats == Strides{1, 1}) return {};
    samples_.clear();
    Values operands;
    for (Value operand : load.operands) operands.push_back(sample(operand, repeats));
    if (std::ranges::count(operands, Value()) != 0) return {};
    Shape grouped{shape[0] / repeats[0], repeats[0], shape[1] / repeats[1], repeats[1]};
    Value once = builder.apply(Opcode::Load, operands, load.attributes);
    return builder.reshape(builder.broadcast(once, grouped, Shape{0, 2}), shape);
  }

  void rewrite(const Op& op) override {
    bool may_shrink = op.code == Opcode::Load && feeds_dot_[op.result().index] && !op.get(Attr::Volatile) &&
                      source.type(op.result()).rank() == 2;
    Value tile = may_shrink ? shrunk(op) : Value();
    tile ? map(op.result(), tile) : copy(op);
  }

  analysis::Facts facts_;
  std::vector<bool> feeds_dot_;
  std::map<std::pair<Value, Strides>, Value> samples_;
};

}  // namespace

Function shrink_loads(const Function& function) {
  std::vector<bool> feeds_dot = find_dot_feeders(function);
  bool converts =
      any_op(function, [&](const Op& op) { return has_trait(op.code, Elementwise) && feeds_dot[op.result().index]; });
  return converts ? LoadShrinker(function).run() : function;
}

}  // namespace tegula::gpu
