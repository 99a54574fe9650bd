#include "gpu/retile/axis_forms.h"

#include <algorithm>
#include <utility>

#include "support/bits.h"

namespace tegula::gpu {
namespace {

using namespace ir;

SmallVector<Form> forms_in(uint32_t bits) {
  SmallVector<Form> forms;
  for (Form form = whole; bits != 0; ++form, bits /= 2)
    if (bits % 2 != 0) forms.push_back(form);
  return forms;
}

/// Returns whether it is new.
bool add_form(uint32_t& bits, Form form) {
  uint32_t bit = 1U << (form + 1);
  return (std::exchange(bits, bits | bit) & bit) == 0;
}

Form before_dot(const Function& function, const Op& dot, size_t operand, Form form) {
  int rows = function.type(dot.result()).rank() - 2;
  if (form < rows || operand == 2) return form;
  bool is_left = operand == 0 || operand == 3;
  if (is_left != (form == rows)) return whole;
  return operand == 1 ? form : rows;
}

}  // namespace

std::optional<Form> before_reshape(const Function& function, const Op& reshape, Form form) {
  const Shape &operand = function.type(reshape.operands[0]).shape, &result = function.type(reshape.result()).shape;
  auto outside = [](const Shape& shape, int axis) { return element_count(std::span(shape.data(), axis)); };
  for (int axis = static_cast<int>(operand.size()); axis-- > 0;)
    if (outside(operand, axis) == outside(result, form) && (operand[axis] > 1) == (result[form] > 1)) return axis;
  return std::nullopt;
}

std::vector<const Op*> writes_of(const Function& function) {
  std::vector<const Op*> writes;
  function.walk([&](const Op& op) {
    if (info(op.code).rule == TypeRule::Memory && op.code != Opcode::Load) writes.push_back(&op);
  });
  if (writes.empty()) throw Obstacle{{}, "it writes nothing"};
  return writes;
}

AxisForms::AxisForms(const Function& function, int divisor, Shortcut shortcut)
    : function_(&function),
      divisor_(divisor),
      shortcut_(std::move(shortcut)),
      of_values_(function.value_count()),
      of_ops_(function.op_count()) {}

SmallVector<Form> AxisForms::of(Value value) const { return forms_in(of_values_[value.index]); }
SmallVector<Form> AxisForms::of(const Op& op) const { return forms_in(of_ops_[op.id.index]); }

Form AxisForms::of_operand(const Op& op, size_t operand, Form form) const {
  if (form == whole) return whole;
  const Shape& shape = function_->type(op.operands[operand]).shape;
  SmallVector<int32_t> axes = op.attributes.list(Attr::Axes);
  switch (op.code) {
    case Opcode::Splat: return whole;
    case Opcode::Transpose: return axes[form];
    case Opcode::Reshape:
      if (std::optional<Form> before = before_reshape(*function_, op, form)) return *before;
      throw Obstacle{op.location, "it reshapes across that axis"};
    case Opcode::Dot: return before_dot(*function_, op, operand, form);
    case Opcode::Reduce: return form + (form >= op.get(Attr::Axis));
    case Opcode::Broadcast: {
      auto axis = static_cast<size_t>(std::ranges::find(axes, form) - axes.begin());
      bool is_kept = axis < axes.size() && shape[axis] == function_->type(op.result()).shape[form];
      return is_kept ? static_cast<Form>(axis) : whole;
    }
    case Opcode::InlineAsm: {
      int64_t pack = std::max<int64_t>(op.get(Attr::Pack), 1);
      if (form + 1 < std::ssize(shape) || (is_power_of_two(pack) && shape[form] % (pack * divisor_) == 0)) return form;
      throw Obstacle{op.location, "the assembly packs elements along that axis"};
    }
    case Opcode::Slice:
    case Opcode::Concat:
    case Opcode::Gather:
    case Opcode::Scan:
      if (form != op.get(Attr::Axis)) return form;
      [[fallthrough]];
    case Opcode::Histogram: throw Obstacle{op.location, "it moves or combines elements along that axis"};
    default: return form;
  }
}

void AxisForms::add_effect(const Op& op, Form form) {
  follow_operands(op, form);
  while (!open_.empty()) {
    auto [value, wanted] = open_.back();
    open_.pop_back();
    follow(value, wanted);
  }
}

void AxisForms::want(Value value, Form form) {
  if (add_form(of_values_[value.index], form)) open_.emplace_back(value, form);
}

void AxisForms::want_control(BlockId block) {
  for (OpId id = function_->block(block).owner; id; id = function_->block(function_->op(id).block).owner) {
    const Op& owner = function_->op(id);
    if (!is_control(owner) || !add_form(of_ops_[id.index], whole)) return;
    want(owner.operands[0], whole);
    if (owner.code == Opcode::While) want(function_->terminator(owner.regions[0]).operands[0], whole);
  }
}

void AxisForms::follow(Value value, Form form) {
  const Function& function = *function_;
  if (const Op* op = function.definition(value)) {
    if (is_control(*op)) return follow_carried(*op, function.position(value), form);
    std::optional<Values> parts = shortcut_ ? shortcut_(value, form) : std::nullopt;
    if (!parts) return follow_operands(*op, form);
    for (Value part : *parts) want(part, whole);
    add_form(of_ops_[op->id.index], form);
    return want_control(op->block);
  }
  OpId owner = function.block(function.block_of(value)).owner;
  if (!owner || !is_control(function.op(owner))) return;
  const Op& loop = function.op(owner);
  size_t indices = loop.code == Opcode::For;
  if (function.position(value) >= indices) want(loop.results[function.position(value) - indices], form);
}

void AxisForms::follow_carried(const Op& owner, size_t place, Form form) {
  want_control(owner.regions[0]);
  if (owner.code != Opcode::If) want(owner.operands[place + 1], form);
  for (BlockId region : owner.regions)
    want(function_->terminator(region).operands[place + (owner.code == Opcode::While)], form);
}

void AxisForms::follow_operands(const Op& op, Form form) {
  if (!add_form(of_ops_[op.id.index], form)) return;
  want_control(op.block);
  for (size_t i = 0; i < op.operands.size(); ++i) {
    Form needed = of_operand(op, i, form);
    if (needed != whole && function_->type(op.operands[i]).shape[needed] % divisor_ != 0)
      throw Obstacle{op.location, "its tile does not divide so"};
    want(op.operands[i], needed);
  }
  for (BlockId combiner : op.regions)
    for (Value result : function_->terminator(combiner).operands) want(result, whole);
}

int64_t AxisForms::work() const {
  int64_t elements = 0;
  function_->walk([&](const Op& op) {
    if (op.code != Opcode::Dot && info(op.code).rule != TypeRule::Memory && info(op.code).rule != TypeRule::Reduction)
      return;
    for (Form form : of(op)) elements += function_->type(op.operands[0]).elements() / (form == whole ? 1 : divisor_);
  });
  return elements;
}

}  // namespace tegula::gpu
