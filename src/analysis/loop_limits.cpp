#include "analysis/loop_limits.h"

#include <algorithm>

namespace tegula::analysis {

using namespace ir;

namespace {

/// A count that is known to be positive, as it is inside its loop, with the comparisons that it then implies.
struct PositiveCount {
  Value value;
  std::vector<IndexForm> not_negative;
};

std::optional<IndexForm> slack_of(IndexForms& forms, Value condition, bool holds) {
  const Op* test = forms.function().definition(condition, Opcode::ICmp);
  if (!test) return std::nullopt;
  auto how = test->get<Compare>(Attr::Compare);
  if (how < Compare::Lt || how > Compare::Ge) return std::nullopt;
  bool ascending = (how == Compare::Lt || how == Compare::Le) == holds;
  bool strict = (how == Compare::Lt || how == Compare::Gt) == holds;
  auto low = forms.exact(test->operands[ascending ? 0 : 1]);
  auto high = forms.exact(test->operands[ascending ? 1 : 0]);
  high->value = high->value - low->value - (strict ? 1 : 0);
  high->inherit(*low);
  return high;
}

/// Looks through the choices that only serve to make an empty loop's count zero.
PositiveCount positive(IndexForms& forms, Value value) {
  auto is_empty = [&](Value count) { return forms.facts().of(count).range.most <= 0; };
  PositiveCount count{value};
  while (const Op* op = forms.function().definition(count.value)) {
    const Values& in = op->operands;
    if (op->code == Opcode::SMax && is_empty(in[1])) {
      count.value = in[0];
    } else if (op->code == Opcode::Select && (is_empty(in[1]) || is_empty(in[2]))) {
      if (auto slack = slack_of(forms, in[0], is_empty(in[2]))) count.not_negative.push_back(*slack);
      count.value = is_empty(in[2]) ? in[1] : in[2];
    } else {
      break;
    }
  }
  return count;
}

/// The limit of a count that is `dividend / step` or one more.
std::optional<LoopLimit> undivided(IndexForms& forms, const PositiveCount& count) {
  Polynomial sum = forms.wrapped(count.value)->value;
  int64_t extra = sum.constant_term();
  if (sum.is_constant() || extra < 0 || extra > 1) return std::nullopt;
  Factor quotient = sum.monomials().back().factors[0];
  const Op* op = forms.function().definition(quotient.value);
  if (!op || sum != Polynomial(quotient) + extra) return std::nullopt;

  IndexForm step;
  if (op->code == Opcode::SDiv || op->code == Opcode::UDiv) {
    step = *forms.exact(op->operands[1]);
  } else if (op->code == Opcode::LShr) {
    int64_t amount = constant_integer(forms.function(), op->operands[1]).value_or(-1);
    if (amount < 0 || amount > 30) return std::nullopt;
    step.value = int64_t{1} << amount;
  } else {
    return std::nullopt;
  }
  IndexForm dividend = *forms.exact(op->operands[0]);
  dividend.inherit(step);
  forms.require(dividend, step.value, {1, INT64_MAX});

  auto implied = std::ranges::find_if(
      count.not_negative, [&](const IndexForm& slack) { return forms.range(dividend.value - slack.value).least >= 0; });
  if (implied != count.not_negative.end()) {
    dividend.inherit(*implied);
  } else if (op->code != Opcode::SDiv || extra != 0) {  // A positive signed quotient has a positive dividend.
    forms.require(dividend, dividend.value, {0, INT64_MAX});
  }
  return LoopLimit{step.value, dividend.value + step.value * (extra - 1), dividend.premises};
}

}  // namespace

std::vector<LoopLimit> loop_limits(IndexForms& forms, Value index) {
  const Function& function = forms.function();
  OpId owner = function.block(function.block_of(index)).owner;
  if (!owner || function.definition(index) || function.position(index) != 0 || function.op(owner).code != Opcode::For)
    return {};
  PositiveCount count = positive(forms, function.op(owner).operands[0]);
  std::vector<LoopLimit> limits;
  if (auto limit = undivided(forms, count)) limits.push_back(*limit);
  IndexForm whole = *forms.exact(count.value);
  limits.push_back({1, whole.value - 1, whole.premises});
  return limits;
}

}  // namespace tegula::analysis
