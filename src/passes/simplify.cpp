#include "passes/passes.h"

#include <algorithm>
#include <utility>

#include "analysis/facts.h"
#include "ir/rewriter.h"
#include "ir/search.h"

namespace tegula::passes {
namespace {

using namespace ir;

class Simplifier : public Rewriter {
 public:
  explicit Simplifier(const Function& function) : Rewriter(function), facts_(function) {}

 private:
  Interval range(Value value) const { return facts_.of(value).range; }
  bool is_natural(Value value) const { return range(value).least >= 0 && source.type(value).element != Scalar::I1; }

  void rewrite(const Op& op) override {
    switch (op.code) {
      case Opcode::If: return rewrite_branch(op);
      case Opcode::For:
      case Opcode::While: return rewrite_loop(op);
      case Opcode::Assume:
        if (Value promise = restate(op.operands[0]); constant_bits(target, promise) != 1U)
          builder.emit(Opcode::Assume, {promise});
        return;
      case Opcode::Assert:
        if (!is(op.operands[0], 1)) copy(op);
        return;
      case Opcode::Store:
        if (!is(op.operands[1], 0)) copy(op);
        return;
      default: break;
    }
    if (Value simpler = op.results.size() == 1 ? simplified(op) : Value()) return map(op.result(), simpler);
    copy(op);
  }

  bool is(Value value, uint64_t bits) const { return constant_bits(target, mapped(value)) == bits; }

  /// A promise proves its own comparison, which must survive nonetheless for later passes to read.
  Value restate(Value condition) {
    const Op* op = source.definition(condition);
    if (!op ||
        (op->code != Opcode::And && op->code != Opcode::ICmp && op->code != Opcode::SRem && op->code != Opcode::URem))
      return mapped(condition);
    return builder.apply(op->code, {restate(op->operands[0]), restate(op->operands[1])}, op->attributes);
  }

  Value simplified(const Op& op) {
    const Type& type = source.type(op.result());
    if (Interval known = range(op.result()); known.least == known.most && has_trait(op.code, Elementwise))
      return builder.integer(type, known.least);
    switch (op.code) {
      case Opcode::SDiv:
      case Opcode::SRem:
      case Opcode::UDiv:
      case Opcode::URem: return simplify_division(op);
      case Opcode::SMin:
      case Opcode::SMax:
      case Opcode::UMin:
      case Opcode::UMax: return simplify_extreme(op);
      case Opcode::ICmp:
        if (source.type(op.operands[0]).element == Scalar::I1) return order_truths(op);
        return compares_truths(op) ? as_logic(op) : in_32_bits(op);
      case Opcode::Select: return in_32_bits(op);
      case Opcode::Load: return is(op.operands[1], 0) ? mapped(op.operands[2]) : Value();
      default: return {};
    }
  }

  /// Machines compare only numbers. As a signed one, true is -1.
  Value order_truths(const Op& op) {
    using enum Compare;
    auto how = op.get<Compare>(Attr::Compare);
    Value low = mapped(op.operands[0]), high = mapped(op.operands[1]);
    if (how == Eq || how == Ne) return builder.apply(Opcode::Xor, {how == Eq ? builder.logical_not(low) : low, high});
    if (how == UGt || how == UGe || how == Lt || how == Le) std::swap(low, high);
    bool is_strict = how == Lt || how == Gt || how == ULt || how == UGt;
    return builder.apply(is_strict ? Opcode::And : Opcode::Or, {builder.logical_not(low), high});
  }

  /// Whether an op tests a widened i1 for equality with a number that is 0 or 1.
  bool compares_truths(const Op& op) const {
    const Op* widening = source.definition(op.operands[0], Opcode::ZExt);
    return op.get<Compare>(Attr::Compare) <= Compare::Ne && widening &&
           source.type(widening->operands[0]).element == Scalar::I1 && is_natural(op.operands[1]) &&
           range(op.operands[1]).most <= 1;
  }

  Value as_logic(const Op& op) {
    Value number = mapped(op.operands[1]), truth = mapped(source.definition(op.operands[0])->operands[0]);
    Value if_false = builder.apply(Opcode::ICmp, {number, builder.integer(target.type(number), 0)}, op.attributes);
    return builder.apply(Opcode::Xor, {truth, if_false});
  }

  /// The i32 of which a value is the extension, if that is at hand. `probes` only asks whether it is.
  Value unextended(Value value, bool probes) {
    Type narrow = target.type(value);
    if (std::exchange(narrow.element, Scalar::I32) != Scalar::I64) return {};
    if (auto number = constant_integer(target, value))
      return *number != static_cast<int32_t>(*number) ? Value() : probes ? value : builder.integer(narrow, *number);
    const Op* extension = target.definition(value, Opcode::SExt);
    return extension && target.type(extension->operands[0]) == narrow ? extension->operands[0] : Value();
  }

  /// Generated kernels write their small constants as i64.
  Value in_32_bits(const Op& op) {
    Values operands = mapped(op.operands);
    std::span<Value> wide(operands.end() - 2, 2);
    if (!unextended(wide[0], true) || !unextended(wide[1], true)) return {};
    for (Value& operand : wide) operand = unextended(operand, false);
    Value narrow = builder.apply(op.code, operands, op.attributes);
    return op.code == Opcode::Select ? builder.resize(narrow, Scalar::I64) : narrow;
  }

  Value simplify_division(const Op& op) {
    Value dividend = op.operands[0];
    Value divisor = op.operands[1];
    if (!is_natural(dividend) || !is_natural(divisor)) return {};
    bool is_remainder = op.code == Opcode::SRem || op.code == Opcode::URem;
    if (is_remainder && range(dividend).most < range(divisor).least) return mapped(dividend);
    return builder.apply(is_remainder ? Opcode::URem : Opcode::UDiv, mapped(op.operands));
  }

  Value simplify_extreme(const Op& op) const {
    Value a = op.operands[0];
    Value b = op.operands[1];
    bool is_signed = op.code == Opcode::SMin || op.code == Opcode::SMax;
    if (is_signed ? source.type(a).element == Scalar::I1 : !is_natural(a) || !is_natural(b)) return {};
    bool least = op.code == Opcode::SMin || op.code == Opcode::UMin;
    if (range(a).most <= range(b).least) return mapped(least ? a : b);
    if (range(b).most <= range(a).least) return mapped(least ? b : a);
    return {};
  }

  /// As `if id < rest: share += 1` does. The analyses of indices see through a `select`, but not through a branch.
  bool only_steps_integers(const Op& branch) const {
    auto is_more = [&](const Op& op) {
      bool is_step =
          op.code == Opcode::Add || op.code == Opcode::Sub || op.code == Opcode::Constant || op.code == Opcode::Yield;
      return !is_step ||
             std::ranges::any_of(op.operands, [&](Value operand) { return source.type(operand).is_tile(); });
    };
    return std::ranges::none_of(branch.regions, [&](BlockId side) { return any_op(source, side, is_more); });
  }

  void rewrite_branch(const Op& op) {
    if (auto truth = constant_bits(target, mapped(op.operands[0])))
      return map(op.results, inline_block(op.regions[*truth ? 0 : 1], {}));
    if (only_steps_integers(op)) {
      Values first = inline_block(op.regions[0], {});
      Values second = inline_block(op.regions[1], {});
      for (size_t i = 0; i < first.size(); ++i)
        map(op.results[i], builder.select(mapped(op.operands[0]), first[i], second[i]));
      return;
    }
    copy(op);
    // A choice between values that exist before the branch needs no branch.
    for (size_t i = 0; i < op.results.size(); ++i) {
      const Op& branch = *target.definition(mapped(op.results[i]));
      Value first = target.terminator(branch.regions[0]).operands[i];
      Value second = target.terminator(branch.regions[1]).operands[i];
      if (target.block_of(first) == branch.regions[0] || target.block_of(second) == branch.regions[1]) continue;
      if (first == second)
        map(op.results[i], first);
      else if (!target.type(first).is_tile())
        map(op.results[i], builder.select(branch.operands[0], first, second));
    }
  }

  void rewrite_loop(const Op& op) {
    bool counted = op.code == Opcode::For;
    Values operands = mapped(op.operands);
    Values initial = operands.from(1);
    Interval trips = range(op.operands[0]);
    if (auto known = constant_integer(target, operands[0])) trips = Interval::of(*known);
    if (trips.most <= 0) return map(op.results, initial);
    BlockId body = op.regions[0];
    if (counted && trips == Interval::of(1)) {
      operands[0] = builder.integer(target.type(operands[0]), 0);
      return map(op.results, inline_block(body, operands));
    }

    const Values& arguments = source.block(body).arguments;
    auto is_steady = [&](size_t i) {
      Value next = source.terminator(body).operands[!counted + i];
      return next == arguments[counted + i] || next == op.operands[1 + i];
    };
    auto settle = [&](Values values, size_t first) {
      for (size_t i = 0; i < initial.size(); ++i)
        if (is_steady(i)) values[first + i] = initial[i];
      return values;
    };
    BlockId twin = builder.region(source_types(arguments),
                                  [&](const Values& fresh) { return inline_block(body, settle(fresh, counted)); });
    Op loop{.code = op.code, .operands = operands, .attributes = op.attributes, .regions = {twin}};
    map(op.results, settle(builder.create(std::move(loop), source_types(op.results)), 0));
  }

  analysis::Facts facts_;
};

}  // namespace

Function simplify(const Function& function) { return Simplifier(function).run(); }

}  // namespace tegula::passes
