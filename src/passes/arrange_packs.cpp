#include "passes/passes.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "analysis/facts.h"
#include "ir/rewriter.h"
#include "ir/search.h"
#include "support/bits.h"

namespace tegula::passes {
namespace {

using namespace ir;

bool is_packed(const Op& op) { return op.code == Opcode::InlineAsm && op.get(Attr::Pack) > 1 && !op.results.empty(); }

/// For each tile that comes from memory, the axis along which its elements were adjacent there.
class LoadedAxes {
 public:
  using Axis = std::optional<int32_t>;

  explicit LoadedAxes(const Function& function) : function_(function), facts_(function), axes_(function.value_count()) {
    visit(Function::body());
  }

  Axis of(Value value) const { return axes_[value.index]; }

 private:
  void visit(BlockId block) {
    for (OpId id : function_.block(block).ops) {
      const Op& op = function_.op(id);
      if (info(op.code).rule == TypeRule::Loop)
        inherit(function_.block(op.regions[0]).arguments.from(op.code == Opcode::For), op.operands.from(1));
      for (BlockId region : op.regions) {
        visit(region);
        inherit(op.results, function_.terminator(region).operands.from(op.code == Opcode::While));
      }
      if (!op.regions.empty()) continue;
      for (Value result : op.results)
        if (function_.type(result).is_tile()) axes_[result.index] = of_result(op);
    }
  }

  void inherit(std::span<const Value> heirs, std::span<const Value> values) {
    for (size_t i = 0; i < heirs.size(); ++i)
      if (!of(heirs[i])) axes_[heirs[i].index] = of(values[i]);
  }

  Axis of_result(const Op& op) const {
    if (op.code == Opcode::Load) return of_load(op);
    if (info(op.code).rule == TypeRule::Shaping) return of(op.operands[0]) ? moved(op, *of(op.operands[0])) : Axis();
    if (!has_trait(op.code, Elementwise) && op.code != Opcode::Hint && op.code != Opcode::InlineAsm) return {};
    auto is_broadcast = [&](Value value) { return function_.definition(value, Opcode::Broadcast) != nullptr; };
    for (bool repeats : {false, true})
      for (Value operand : op.operands)
        if (of(operand) && is_broadcast(operand) == repeats) return of(operand);
    return {};
  }

  Axis of_load(const Op& load) const {
    const Type& type = function_.type(load.result());
    for (int32_t axis = type.rank(); axis-- > 0;)
      if (type.shape[axis] > 1 && facts_.of(load.operands[0]).axes[axis].step == byte_width(type.element)) return axis;
    return {};
  }

  Axis moved(const Op& op, int32_t axis) const {
    SmallVector<int32_t> axes = op.attributes.list(Attr::Axes);
    if (op.code == Opcode::Broadcast) return axes[axis];
    if (op.code == Opcode::Transpose) return static_cast<int32_t>(std::ranges::find(axes, axis) - axes.begin());
    if (op.code != Opcode::Reshape) return axis;
    // The axis along which they are still neighbours, if there is one.
    const Shape& from = function_.type(op.operands[0]).shape;
    const Shape& to = function_.type(op.result()).shape;
    int64_t step = element_count(Shape(from.from(axis + 1)));
    for (auto inner = static_cast<int32_t>(to.size()); inner-- > 0;)
      if (to[inner] > 1 && element_count(Shape(to.from(inner + 1))) == step) return inner;
    return {};
  }

  const Function& function_;
  analysis::Facts facts_;
  std::vector<Axis> axes_;
};

class PackArranger : public Rewriter {
 public:
  explicit PackArranger(const Function& function) : Rewriter(function), loaded_(function) {}

 private:
  void rewrite(const Op& op) override {
    if (!is_packed(op)) return copy(op);
    const Shape& shape = source.type(op.results[0]).shape;
    auto rank = static_cast<int32_t>(shape.size());
    int32_t along = loaded_.of(op.results[0]).value_or(rank - 1);
    SmallVector<int32_t> there, back;
    Shape turned;
    for (int32_t axis = 0; axis < rank; ++axis) {
      there.push_back(axis == rank - 1 ? along : axis + (axis >= along));
      back.push_back(axis == along ? rank - 1 : axis - (axis > along));
      turned.push_back(shape[there.back()]);
    }
    auto pack = op.get<int32_t>(Attr::Pack);
    bool fills_rows = rank > 0 && is_power_of_two(pack) && turned.back() % pack == 0;
    Shape rows = fills_rows ? turned : Shape{static_cast<int32_t>(ceil_div(element_count(shape), pack)), pack};

    Op arranged{.code = op.code, .attributes = op.attributes, .text = op.text};
    for (Value operand : op.operands) arranged.operands.push_back(poured(transposed(mapped(operand), there), rows));
    std::vector<Type> types;
    for (Value result : op.results) types.emplace_back(source.type(result).element, rows);
    Values results = builder.create(std::move(arranged), types);
    for (size_t i = 0; i < results.size(); ++i) map(op.results[i], transposed(poured(results[i], turned), back));
  }

  Value transposed(Value value, std::span<const int32_t> axes) {
    return std::ranges::is_sorted(axes) ? value : builder.transpose(value, axes);
  }

  /// The elements in row-major order, cut short or followed by zeros.
  Value poured(Value value, const Shape& shape) {
    Type type = builder.type(value);
    if (type.shape == shape) return value;
    auto given = static_cast<int32_t>(type.elements()), wanted = static_cast<int32_t>(element_count(shape));
    value = type.is_tile() ? builder.reshape(value, {given}) : builder.splat(value, {1});
    Type flat(type.element, {wanted});
    if (wanted < given) value = builder.create(Opcode::Slice, {value}, flat, {{Attr::Step, 1}});
    if (wanted > given)
      value = builder.create(Opcode::Concat, {value, builder.constant({type.element, {wanted - given}}, 0)}, flat);
    return builder.reshape(value, shape);
  }

  LoadedAxes loaded_;
};

}  // namespace

bool has_packs(const Function& function) { return any_op(function, is_packed); }

Function arrange_packs(const Function& function) { return PackArranger(function).run(); }

}  // namespace tegula::passes
