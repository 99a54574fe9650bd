#include "passes/checks/promises.h"

#include <algorithm>

#include "analysis/facts.h"
#include "passes/checks/checking.h"

namespace tegula::passes {
namespace {

using namespace ir;

class PromiseChecker : public Checking {
 public:
  PromiseChecker(const Function& function, std::vector<CheckSite>& sites)
      : Checking(function, function.parameters.size(), sites), facts_(function), uses_(count_uses(function)) {}

 private:
  /// Where the compiler takes the promise for every element, all are tested; elsewhere the first along the axis.
  void check_multiple(const Op& hint, int axis, int64_t divisor) {
    const analysis::ValueFacts& before = facts_.of(hint.operands[0]);
    const analysis::ValueFacts& after = facts_.of(hint.result());
    Value number = widened(mapped(hint.operands[0]));
    const Type& type = builder.type(number);
    // An `assume` may have proved it, and have been false: but then that has been reported.
    if (divisor <= before.divisibility) return;
    Value fails = differs(builder.apply_constant(Opcode::And, number, divisor - 1), 0);
    if (after.divisibility < divisor) {
      if (!type.is_tile() || !may_count_up(after.axes[axis], hint.operands[0])) return;
      fails = both(fails, builder.logical_not(differs(builder.coordinate(type.shape, axis), 0)));
    }
    report(add_site(hint, {CheckSite::Action::MultipleOf}), CheckRecord::Promise, fails, number,
           builder.integer(type, divisor));
  }

  bool may_count_up(const analysis::AxisFacts& axis, Value value) const {
    int64_t step = axis.step.value_or(0);
    return step == 1 || (source.type(value).element == Scalar::Ptr && (step == 2 || step == 4 || step == 8));
  }

  void rewrite(const Op& op) override {
    if (op.code != Opcode::Hint && op.code != Opcode::Assume) return copy(op);
    if (op.code == Opcode::Hint) map(op.result(), mapped(op.operands[0]));
    if (is_in_combiner(op)) return;
    if (op.code == Opcode::Assume) {
      report(add_site(op, {CheckSite::Action::Assume}), CheckRecord::Promise,
             builder.logical_not(mapped(op.operands[0])), builder.i64(0), builder.i64(0));
      return;
    }
    // A hint that another has absorbed means something else alone: `max_contiguous` makes it speak of each run's first.
    if (uses_[op.result().index] == 0) return;
    SmallVector<int32_t> divisors = op.attributes.list(Attr::Divisibility);
    for (int axis = 0; axis < divisors.size(); ++axis) check_multiple(op, axis, divisors[axis]);
  }

  analysis::Facts facts_;
  std::vector<uint32_t> uses_;
};

}  // namespace

Function check_promises(const Function& function, std::vector<CheckSite>& sites) {
  return PromiseChecker(function, sites).run();
}

}  // namespace tegula::passes
