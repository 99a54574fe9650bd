#include <algorithm>

#include "analysis/fact_rules.h"
#include "support/bits.h"

namespace tegula::analysis {

using namespace ir;

namespace {

using Step = std::optional<int64_t>;

std::optional<int64_t> exactly(const ValueFacts& facts) {
  return facts.range.least == facts.range.most ? std::optional(facts.range.least) : std::nullopt;
}
bool is_natural(const ValueFacts& facts) { return facts.range.least >= 0; }
int64_t times(int64_t divisibility, int64_t other) { return std::min(divisibility * other, max_divisibility); }
/// The least number of the form 2^k - 1 that is not below a natural number.
int64_t all_ones_over(int64_t number) { return number == 0 ? 0 : INT64_MAX >> (62 - log2_of(number)); }

/// The size of the groups whose elements all lie between two neighbouring multiples of `block`, a power of two.
int64_t confined_run(const AxisFacts& axis, int64_t block) {
  if (axis.step == 0) return axis.run;
  if (!axis.step || *axis.step < 0 || *axis.step >= max_divisibility) return 1;
  int64_t run = axis.run;
  while (run > 1 && *axis.step * (run - 1) >= std::min(block, axis.divisibility_at(run))) run /= 2;
  return run;
}

/// Groups of x that stay within one block of a size that divides y, while y does not change.
int64_t confined_run(const ValueFacts& x, const ValueFacts& y, size_t axis) {
  return std::min(confined_run(x.axes[axis], y.divisibility), y.constancy(axis));
}

ValueFacts sum(const ValueFacts& a, const ValueFacts& b, bool subtracts, int width) {
  ValueFacts result{(subtracts ? a.range - b.range : a.range + b.range).wrapped(width),
                    std::min(a.divisibility, b.divisibility)};
  for (size_t i = 0; i < a.axes.size(); ++i) {
    const AxisFacts& x = a.axes[i];
    const AxisFacts& y = b.axes[i];
    int64_t run = std::min(x.run, y.run);
    Step step;
    if (x.step && y.step) step = sign_extend(*x.step + (subtracts ? -1 : 1) * static_cast<uint64_t>(*y.step), width);
    result.axes.push_back({run, step, std::min(x.divisibility_at(run), y.divisibility_at(run))});
  }
  return result;
}

ValueFacts scaled(ValueFacts facts, int64_t factor, int width) {
  facts.range = (facts.range * Interval::of(factor)).wrapped(width);
  facts.divisibility = times(facts.divisibility, divisibility_of(factor));
  for (AxisFacts& axis : facts.axes) {
    if (axis.step) axis.step = sign_extend(static_cast<uint64_t>(*axis.step) * factor, width);
    axis.divisibility = times(axis.divisibility, divisibility_of(factor));
  }
  return facts;
}

/// A run survives widening only where the narrow value cannot have wrapped inside it.
ValueFacts extended(ValueFacts facts, int width, bool is_signed) {
  if (width == 64) return facts;
  int64_t modulus = int64_t{1} << width;
  if (!is_signed && !is_natural(facts)) facts.range = {0, modulus - 1};
  int64_t slack = modulus - (facts.range.most - facts.range.least);
  for (AxisFacts& axis : facts.axes)
    if (axis.step && std::abs(*axis.step) >= slack) axis = shortened(axis, confined_run(axis, modulus / 2));
  return facts;
}

/// A zero divisor gives any value, so it need not be allowed for.
Interval without_zero(Interval divisor) {
  if (divisor.least == 0 && divisor.most > 0) divisor.least = 1;
  return divisor;
}

std::optional<bool> decide(Compare how, Interval a, Interval b) {
  using enum Compare;
  if (how >= ULt && (a.least < 0 || b.least < 0)) return std::nullopt;
  auto answer = [](bool always, bool never) { return always || never ? std::optional(always) : std::nullopt; };
  bool apart = a.most < b.least || b.most < a.least;
  bool same = a == b && a.least == a.most;
  switch (how) {
    case Eq: return answer(same, apart);
    case Ne: return answer(apart, same);
    case Lt:
    case ULt: return answer(a.most < b.least, a.least >= b.most);
    case Le:
    case ULe: return answer(a.most <= b.least, a.least > b.most);
    case Gt:
    case UGt: return decide(Lt, b, a);
    case Ge:
    case UGe: return decide(Le, b, a);
  }
  return std::nullopt;
}

/// Starts from what holds of any element-wise op, that equal operands give equal results, and adds what the op allows.
class Rule {
 public:
  Rule(const Function& function, const Op& op, std::span<const ValueFacts> known)
      : function_(function), op_(op), known_(known), result_(unknown_facts(function.type(op.result()))) {
    const Shape& shape = function.type(op.result()).shape;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      AxisFacts& along = result_.axes[axis] = {full_run(shape[axis]), 0};
      for (Value operand : op.operands) {
        along.run = std::min(along.run, known[operand.index].constancy(axis));
        if (known[operand.index].axes[axis].step != 0) along.step = std::nullopt;
      }
    }
  }

  ValueFacts run() {
    if (op_.code == Opcode::Call || op_.code == Opcode::Load) return result_;
    Scalar from = element(op_.operands.back());
    if (op_.code == Opcode::Select) return selection();
    if (is_float(from) || is_float(element(op_.result()))) return result_;
    if (from == Scalar::I1) return logic();
    width_ = bit_width(from);
    return op_.operands.size() == 1 ? unary(in(0)) : binary(in(0), in(1));
  }

 private:
  const ValueFacts& in(size_t index) const { return known_[op_.operands[index].index]; }
  Scalar element(Value value) const { return function_.type(value).element; }
  size_t rank() const { return result_.axes.size(); }

  void constant_in(size_t axis, int64_t run) {
    if (run > result_.axes[axis].run) result_.axes[axis] = {run, 0, 1};
  }
  /// In groups of `run` the result steps as `like` does. If that proves nothing, it is still the likely step.
  void steps_like(size_t axis, const AxisFacts& like, int64_t run, int64_t divisibility) {
    AxisFacts& along = result_.axes[axis];
    if (run > along.run || (along.run == 1 && !along.step))
      along = {run, like.step, std::min(like.divisibility_at(run), divisibility)};
  }

  ValueFacts selection() {
    if (auto truth = exactly(in(0))) return in(*truth ? 1 : 2);
    ValueFacts chosen = either(in(1), in(2));
    for (size_t axis = 0; axis < rank(); ++axis) {
      AxisFacts& along = chosen.axes[axis] = shortened(chosen.axes[axis], in(0).constancy(axis));
      if (along.step == 0) along.step = result_.axes[axis].step;
    }
    return chosen;
  }

  ValueFacts logic() {
    Interval a = in(0).range;
    Interval b = in(op_.operands.size() - 1).range;
    if (op_.code == Opcode::And) result_.range = minimum(a, b);
    if (op_.code == Opcode::Or) result_.range = maximum(a, b);
    if (op_.code == Opcode::ZExt) result_.range = a;
    if (op_.code == Opcode::SExt) result_.range = Interval::of(0) - a;
    return result_;
  }

  ValueFacts unary(const ValueFacts& x) {
    switch (op_.code) {
      case Opcode::SExt:
      case Opcode::ZExt: return extended(x, width_, op_.code == Opcode::SExt);
      case Opcode::Trunc: return element(op_.result()) == Scalar::I1 ? result_ : truncated(x);
      case Opcode::Bitcast: return {result_.range, x.divisibility, x.axes};
      case Opcode::PopCount:
      case Opcode::LeadingZeros: result_.range = {0, width_}; return result_;
      default: return result_;
    }
  }

  ValueFacts truncated(ValueFacts x) const {
    int width = bit_width(element(op_.result()));
    x.range = x.range.wrapped(width);
    for (AxisFacts& axis : x.axes)
      if (axis.step) axis.step = sign_extend(*axis.step, width);
    return x;
  }

  ValueFacts binary(const ValueFacts& x, const ValueFacts& y) {
    switch (op_.code) {
      case Opcode::Add:
      case Opcode::Sub: return sum(x, y, op_.code == Opcode::Sub, width_);
      case Opcode::AddPtr: return sum(x, scaled(extended(y, width_, true), op_.get(Attr::Scale), 64), false, 64);
      case Opcode::Mul: return product(x, y);
      case Opcode::SDiv:
      case Opcode::UDiv: return quotient(x, y);
      case Opcode::SRem:
      case Opcode::URem: return remainder(x, y);
      case Opcode::And: return conjunction(x, y);
      case Opcode::Or:
      case Opcode::Xor: return disjunction(x, y);
      case Opcode::Shl: return shifted_left(x, y);
      case Opcode::LShr:
      case Opcode::AShr: return shifted_right(x, y);
      case Opcode::SMin:
      case Opcode::SMax:
      case Opcode::UMin:
      case Opcode::UMax: return extreme(x, y);
      case Opcode::ICmp: return comparison(x, y);
      default: return result_;
    }
  }

  ValueFacts product(const ValueFacts& x, const ValueFacts& y) {
    if (auto factor = exactly(y)) return scaled(x, *factor, width_);
    if (auto factor = exactly(x)) return scaled(y, *factor, width_);
    result_.range = (x.range * y.range).wrapped(width_);
    result_.divisibility = times(x.divisibility, y.divisibility);
    return result_;
  }

  /// Signed division rounds toward zero, so a negative dividend's groups straddle two quotients.
  bool rounds_down(const ValueFacts& x) const {
    return op_.code == Opcode::UDiv || op_.code == Opcode::URem || is_natural(x);
  }

  ValueFacts quotient(const ValueFacts& x, const ValueFacts& y) {
    if (op_.code == Opcode::SDiv || (is_natural(x) && is_natural(y)))
      result_.range = (x.range / without_zero(y.range)).wrapped(width_);
    if (auto divisor = exactly(y); divisor && is_power_of_two(*divisor) && x.divisibility >= *divisor)
      result_.divisibility = x.divisibility / *divisor;
    for (size_t axis = 0; axis < rank(); ++axis) {
      if (rounds_down(x)) constant_in(axis, confined_run(x, y, axis));
      if (x.axes[axis].step == 1 && y.axes[axis].step == 0) result_.axes[axis].step = 0;
    }
    return result_;
  }

  ValueFacts remainder(const ValueFacts& x, const ValueFacts& y) {
    if (is_natural(x) && x.range.most < y.range.least) return x;
    Interval divisor = without_zero(y.range);
    if (is_natural(x))
      result_.range = {0, divisor.least > 0 ? std::min(x.range.most, divisor.most - 1) : x.range.most};
    else if (divisor.least > 0)
      result_.range = op_.code == Opcode::SRem ? x.range % divisor : Interval{0, divisor.most - 1};
    result_.divisibility = std::min(x.divisibility, y.divisibility);
    for (size_t axis = 0; axis < rank(); ++axis)
      if (y.axes[axis].step == 0)
        steps_like(axis, x.axes[axis], rounds_down(x) ? confined_run(x, y, axis) : 1, y.divisibility);
    return result_;
  }

  ValueFacts conjunction(const ValueFacts& x, const ValueFacts& y) {
    std::optional<int64_t> mask = exactly(y);
    if (mask && is_natural(x) && (all_ones_over(x.range.most) & ~*mask) == 0) return x;
    result_.range = (x.range & y.range).wrapped(width_);
    result_.divisibility = std::max(x.divisibility, y.divisibility);
    for (size_t axis = 0; axis < rank(); ++axis) {
      constant_in(axis, std::max(confined_run(x, y, axis), confined_run(y, x, axis)));
      if (mask && *mask & 1)
        steps_like(axis, x.axes[axis], confined_run(x.axes[axis], divisibility_of(~*mask)), max_divisibility);
    }
    return result_;
  }

  /// Bits that one side leaves zero come from the other.
  ValueFacts disjunction(const ValueFacts& x, const ValueFacts& y) {
    if (is_natural(x) && is_natural(y)) result_.range = {0, all_ones_over(std::max(x.range.most, y.range.most))};
    result_.divisibility = std::min(x.divisibility, y.divisibility);
    for (size_t axis = 0; axis < rank(); ++axis) {
      if (y.axes[axis].step == 0) steps_like(axis, x.axes[axis], confined_run(x, y, axis), y.divisibility);
      if (x.axes[axis].step == 0) steps_like(axis, y.axes[axis], confined_run(y, x, axis), x.divisibility);
    }
    return result_;
  }

  ValueFacts shifted_left(const ValueFacts& x, const ValueFacts& amount) {
    if (auto by = exactly(amount); by && *by >= 0 && *by < width_ - 1) return scaled(x, int64_t{1} << *by, width_);
    if (amount.range.within(0, width_ - 2))
      result_.range = (x.range * Interval{1, int64_t{1} << amount.range.most}).wrapped(width_);
    result_.divisibility = x.divisibility;
    return result_;
  }

  ValueFacts shifted_right(const ValueFacts& x, const ValueFacts& amount) {
    std::optional<int64_t> by = exactly(amount);
    if (by == 0) return x;
    if (is_natural(x)) result_.range = {0, x.range.most};
    if (!by || *by < 0 || *by >= width_) return result_;
    if (op_.code == Opcode::AShr || is_natural(x))
      result_.range = {x.range.least >> *by, x.range.most >> *by};
    else
      result_.range = {0, static_cast<int64_t>(low_bits(~uint64_t{0}, width_ - *by))};
    result_.divisibility = std::max<int64_t>(x.divisibility >> *by, 1);
    for (size_t axis = 0; axis < rank(); ++axis) {
      constant_in(axis, confined_run(x.axes[axis], divisibility_of(uint64_t{1} << *by)));
      if (x.axes[axis].step == 1) result_.axes[axis].step = 0;
    }
    return result_;
  }

  ValueFacts extreme(const ValueFacts& x, const ValueFacts& y) {
    bool least = op_.code == Opcode::SMin || op_.code == Opcode::UMin;
    bool is_signed = op_.code == Opcode::SMin || op_.code == Opcode::SMax;
    ValueFacts chosen = either(x, y);
    if (is_signed || (is_natural(x) && is_natural(y))) {
      if (x.range.most <= y.range.least) return least ? x : y;
      if (y.range.most <= x.range.least) return least ? y : x;
      chosen.range = least ? minimum(x.range, y.range) : maximum(x.range, y.range);
    }
    for (size_t axis = 0; axis < rank(); ++axis)
      chosen.axes[axis] = shortened(chosen.axes[axis], result_.axes[axis].run);
    return chosen;
  }

  ValueFacts comparison(const ValueFacts& x, const ValueFacts& y) {
    using enum Compare;
    auto how = op_.get<Compare>(Attr::Compare);
    if (auto truth = decide(how, x.range, y.range)) result_.range = Interval::of(*truth);
    if (how == Eq || how == Ne) return result_;
    // Every order is `low < high` or its negation, which changes where `low` reaches `high`.
    bool as_written = how == Lt || how == Ge || how == ULt || how == UGe;
    const ValueFacts& low = as_written ? x : y;
    const ValueFacts& high = as_written ? y : x;
    // A block must not be so large that the sign flips inside it.
    int64_t half = divisibility_of(uint64_t{1} << (width_ - 1));
    for (size_t axis = 0; axis < rank(); ++axis) {
      constant_in(axis, std::min(confined_run(low, high, axis), confined_run(low.axes[axis], half)));
      if (auto bound = exactly(low))
        constant_in(axis, confined_run(high.axes[axis], std::min(half, divisibility_of(uint64_t{1} + *bound))));
    }
    return result_;
  }

  const Function& function_;
  const Op& op_;
  std::span<const ValueFacts> known_;
  ValueFacts result_;
  int width_ = 0;  ///< Of the last operand.
};

}  // namespace

ValueFacts elementwise_facts(const Function& function, const Op& op, std::span<const ValueFacts> known) {
  return Rule(function, op, known).run();
}

}  // namespace tegula::analysis
