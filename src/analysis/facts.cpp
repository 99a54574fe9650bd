#include "analysis/facts.h"

#include <algorithm>

#include "analysis/fact_rules.h"
#include "ir/search.h"
#include "support/bits.h"

namespace tegula::analysis {

using namespace ir;

int64_t divisibility_of(uint64_t number) { return int64_t{1} << std::countr_zero(number | max_divisibility); }

int64_t full_run(int32_t extent) { return next_power_of_two(extent); }

int64_t AxisFacts::divisibility_at(int64_t group) const {
  if (group >= run) return divisibility;
  return std::min(divisibility, divisibility_of(static_cast<uint64_t>(step.value_or(1)) * group));
}

AxisFacts shortened(const AxisFacts& axis, int64_t run) {
  return {std::min(axis.run, run), axis.step, axis.divisibility_at(run)};
}

ValueFacts unknown_facts(const Type& type) {
  ValueFacts facts;
  if (is_integer(type.element))
    facts.range = type.element == Scalar::I1 ? Interval{0, 1} : Interval::of_width(bit_width(type.element));
  facts.axes.resize(type.shape.size());
  return facts;
}

ValueFacts either(const ValueFacts& a, const ValueFacts& b) {
  ValueFacts both{either(a.range, b.range), std::min(a.divisibility, b.divisibility)};
  for (size_t i = 0; i < a.axes.size(); ++i) {
    const AxisFacts& x = a.axes[i];
    const AxisFacts& y = b.axes[i];
    int64_t run = x.step == y.step ? std::min(x.run, y.run) : 1;
    // A choice between a sequence and a constant is most often the sequence, clamped.
    std::optional<int64_t> step = x.step == y.step || y.step == 0 ? x.step : x.step == 0 ? y.step : std::nullopt;
    both.axes.push_back({run, step, std::min(x.divisibility_at(run), y.divisibility_at(run))});
  }
  return both;
}

void tighten(ValueFacts& facts, const Type& type) {
  bool is_constant = facts.range.least == facts.range.most;
  if (is_constant) facts.divisibility = divisibility_of(facts.range.least);
  for (const AxisFacts& axis : facts.axes) facts.divisibility = std::max(facts.divisibility, axis.divisibility_at(1));
  for (size_t i = 0; i < facts.axes.size(); ++i) {
    AxisFacts& axis = facts.axes[i];
    if (is_constant || type.shape[i] == 1) axis = {full_run(type.shape[i]), 0, facts.divisibility};
    axis.divisibility = std::max(axis.divisibility, facts.divisibility);
  }
}

namespace {

constexpr int64_t max_threads = 1024;

/// What `assume`s say of one scalar.
struct Promise {
  Interval range;
  int64_t divisibility = 1;
};

class Solver {
 public:
  Solver(const Function& function, std::vector<ValueFacts>& facts, bool trusts_contiguity)
      : function_(function), facts_(facts), promises_(function.value_count()), trusts_contiguity_(trusts_contiguity) {
    facts.resize(function.value_count());
  }

  void run() {
    function_.walk([&](const Op& op) {
      if (op.code == Opcode::Assume) collect_promises(op.operands[0], op.block);
    });
    const Values& arguments = function_.block(Function::body()).arguments;
    for (size_t i = 0; i < arguments.size(); ++i) {
      ValueFacts facts = unknown_facts(function_.type(arguments[i]));
      facts.divisibility = divisibility_of(function_.parameters[i].divisibility);
      set(arguments[i], std::move(facts));
    }
    visit(Function::body());
  }

 private:
  const ValueFacts& of(Value value) const { return facts_[value.index]; }

  void set(Value value, ValueFacts facts) {
    const Promise& promise = promises_[value.index];
    Interval narrowed{std::max(facts.range.least, promise.range.least), std::min(facts.range.most, promise.range.most)};
    if (narrowed.least <= narrowed.most) facts.range = narrowed;
    facts.divisibility = std::max(facts.divisibility, promise.divisibility);
    tighten(facts, function_.type(value));
    facts_[value.index] = std::move(facts);
  }

  /// A promise holds wherever a value is defined only if the two share a block.
  void collect_promises(Value condition, BlockId block) {
    if (function_.definition(condition, Opcode::And))
      for (Value part : joined_by(function_, Opcode::And, condition)) collect_promises(part, block);
    const Op* test = function_.definition(condition, Opcode::ICmp);
    if (!test || function_.type(test->operands[0]).element == Scalar::I1) return;
    Value subject = test->operands[0];
    std::optional<int64_t> bound = constant_integer(function_, test->operands[1]);
    if (!bound) return;
    auto how = test->get<Compare>(Attr::Compare);
    if (how == Compare::Eq && bound == 0) promise_multiple(subject, block);
    if (function_.block_of(subject) != block) return;
    Interval allowed = satisfying(how, *bound);
    Interval& range = promises_[subject.index].range;
    range = {std::max(range.least, allowed.least), std::min(range.most, allowed.most)};
  }

  static Interval satisfying(Compare how, int64_t bound) {
    int64_t before = bound - (bound > INT64_MIN);
    int64_t after = bound + (bound < INT64_MAX);
    switch (how) {
      case Compare::Eq: return Interval::of(bound);
      case Compare::Lt: return {INT64_MIN, before};
      case Compare::Le: return {INT64_MIN, bound};
      case Compare::Gt: return {after, INT64_MAX};
      case Compare::Ge: return {bound, INT64_MAX};
      case Compare::ULt: return bound > 0 ? Interval{0, before} : Interval();
      case Compare::ULe: return bound >= 0 ? Interval{0, bound} : Interval();
      default: return {};
    }
  }

  void promise_multiple(Value zero, BlockId block) {
    const Op* op = function_.definition(zero);
    if (!op || (op->code != Opcode::SRem && op->code != Opcode::URem && op->code != Opcode::And)) return;
    std::optional<uint64_t> bits = constant_bits(function_, op->operands[1]);
    if (!bits || *bits == 0 || function_.block_of(op->operands[0]) != block) return;
    int64_t& divisibility = promises_[op->operands[0].index].divisibility;
    divisibility = std::max(divisibility, divisibility_of(op->code == Opcode::And ? ~*bits : *bits));
  }

  void visit(BlockId block) {
    for (OpId id : function_.block(block).ops) {
      const Op& op = function_.op(id);
      if (op.code == Opcode::For || op.code == Opcode::While) {
        visit_loop(op);
        continue;
      }
      for (BlockId region : op.regions) {
        for (Value argument : function_.block(region).arguments) set(argument, unknown_facts(function_.type(argument)));
        visit(region);
      }
      for (Value result : op.results) set(result, result_facts(op, result));
    }
  }

  /// Starts from what holds on entry, and weakens it until an iteration keeps it.
  void visit_loop(const Op& loop) {
    BlockId body = loop.regions[0];
    bool counted = loop.code == Opcode::For;
    const Values& arguments = function_.block(body).arguments;
    std::span<const Value> yields = function_.terminator(body).operands.from(!counted);
    if (counted) set(arguments[0], {below(of(loop.operands[0]).range)});

    std::vector<ValueFacts> carried;
    for (Value initial : loop.operands.from(1)) carried.push_back(of(initial));
    for (bool weakened = true; weakened;) {
      for (size_t i = 0; i < carried.size(); ++i) set(arguments[counted + i], carried[i]);
      visit(body);
      weakened = false;
      for (size_t i = 0; i < carried.size(); ++i) {
        ValueFacts next = either(carried[i], of(yields[i]));
        next.range = widened(carried[i].range, next.range, function_.type(yields[i]));
        weakened |= next != carried[i];
        carried[i] = std::move(next);
      }
    }
    for (size_t i = 0; i < carried.size(); ++i) set(loop.results[i], carried[i]);
  }

  /// A bound that moves goes to zero or all the way, so that few rounds are needed.
  static Interval widened(Interval before, Interval after, const Type& type) {
    Interval limit = unknown_facts(type).range;
    if (after.least < before.least) after.least = after.least >= 0 ? 0 : limit.least;
    if (after.most > before.most) after.most = limit.most;
    return after;
  }

  ValueFacts result_facts(const Op& op, Value result) const {
    const Type& type = function_.type(result);
    if (has_trait(op.code, Elementwise) || (op.code == Opcode::Load && !op.get(Attr::Volatile)))
      return elementwise_facts(function_, op, facts_);
    if (info(op.code).rule == TypeRule::Shaping) return shaping_facts(function_, op, facts_);
    switch (op.code) {
      case Opcode::Constant:
        if (auto number = constant_integer(function_, result)) return {Interval::of(*number)};
        return unknown_facts(type);
      case Opcode::ProgramId: return {{0, INT32_MAX - 1}};
      case Opcode::NumPrograms: return {{1, INT32_MAX}};
      case Opcode::ThreadId: return {{0, max_threads - 1}};
      case Opcode::SharedBase: return {{0, INT32_MAX}, 1024};
      case Opcode::Iota: return {{0, type.shape[0] - 1}, 1, {{full_run(type.shape[0]), 1, max_divisibility}}};
      case Opcode::Hint: return hinted_facts(function_, op, of(op.operands[0]), trusts_contiguity_);
      case Opcode::ConvertLayout: return of(op.operands[0]);
      case Opcode::If: {
        auto side = [&](size_t which) -> const ValueFacts& {
          return of(function_.terminator(op.regions[which]).operands[function_.position(result)]);
        };
        return either(side(0), side(1));
      }
      default: return unknown_facts(type);
    }
  }

  const Function& function_;
  std::vector<ValueFacts>& facts_;
  std::vector<Promise> promises_;
  bool trusts_contiguity_;
};

}  // namespace

Facts::Facts(const Function& function) {
  Solver(function, facts_, true).run();
  if (any_op(function,
             [](const Op& op) { return op.code == Opcode::Hint && !op.attributes.list(Attr::Contiguity).empty(); }))
    Solver(function, sure_, false).run();
}

int64_t access_width(const Facts& facts, const Function& function, Value pointer, Value mask, int element_bytes,
                     int axis) {
  const Type& type = function.type(pointer);
  if (!type.is_tile()) return 1;
  const AxisFacts& along = facts.of(pointer).axes[axis];
  if (along.step != element_bytes) return 1;
  int64_t width = std::min(along.run, divisibility_of(type.shape[axis]));
  if (mask) width = std::min(width, facts.of(mask).constancy(axis));
  while (width > 1 && along.divisibility_at(width) < width * element_bytes) width /= 2;
  return width;
}

}  // namespace tegula::analysis
