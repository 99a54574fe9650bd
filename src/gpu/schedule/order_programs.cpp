#include "gpu/schedule/passes.h"

#include <array>
#include <vector>

#include "analysis/effects.h"
#include "ir/rewriter.h"

namespace tegula::gpu {
namespace {

using namespace ir;

/// How a value likely changes as a program id grows. It is a guess, which takes factors and divisors for positive.
enum Trend : uint8_t { Flat = 0, Rises = 1, Falls = 2, Mixed = Rises | Falls };

uint8_t opposite(uint8_t trend) { return trend == Rises ? Falls : trend == Falls ? Rises : trend; }

uint8_t trend_of(const Function& function, const Op& op, const std::vector<uint8_t>& trends) {
  auto in = [&](size_t operand) { return trends[op.operands[operand].index]; };
  switch (op.code) {
    case Opcode::Mul:
      if (constant_integer(function, op.operands[1]).value_or(0) < 0) return opposite(in(0));
      [[fallthrough]];
    case Opcode::Add:
    case Opcode::Shl:
    case Opcode::SMin:
    case Opcode::SMax:
    case Opcode::UMin:
    case Opcode::UMax: return in(0) | in(1);
    case Opcode::Sub:
    case Opcode::SDiv:
    case Opcode::UDiv:
    case Opcode::LShr:
    case Opcode::AShr: return in(0) | opposite(in(1));
    case Opcode::Select: return in(1) | in(2);
    case Opcode::Hint:
    case Opcode::Trunc:
    case Opcode::SExt:
    case Opcode::ZExt: return in(0);
    default:
      for (Value operand : op.operands)
        if (trends[operand.index] != Flat) return Mixed;
      return Flat;
  }
}

bool loops_grow_along(const Function& function, int axis) {
  std::vector<uint8_t> trends(function.value_count(), Flat);
  uint8_t loops = Flat;
  function.walk([&](const Op& op) {
    if (op.code == Opcode::For && trends[op.operands[0].index] != Mixed) loops |= trends[op.operands[0].index];
    bool is_id = op.code == Opcode::ProgramId && op.get(Attr::Axis) == axis;
    for (Value result : op.results) trends[result.index] = is_id ? Rises : trend_of(function, op, trends);
  });
  return loops == Rises;
}

class Reverser : public Rewriter {
 public:
  Reverser(const Function& function, std::array<bool, 3> axes) : Rewriter(function), axes_(axes) {}

 private:
  void rewrite(const Op& op) override {
    copy(op);
    if (op.code != Opcode::ProgramId || !axes_[op.get(Attr::Axis)]) return;
    Value last = builder.apply_constant(Opcode::Add, builder.apply(Opcode::NumPrograms, {}, op.attributes), -1);
    // Changes nothing, but tells the analyses that an id is still not negative.
    map(op.result(), builder.apply_constant(Opcode::SMax, builder.sub(last, mapped(op.result())), 0));
  }

  std::array<bool, 3> axes_;
};

}  // namespace

Function order_programs(const Function& function) {
  std::array<bool, 3> axes{};
  for (int axis : {0, 1, 2}) axes[axis] = loops_grow_along(function, axis);
  if (axes == std::array<bool, 3>{} || analysis::communicates(function)) return function;
  return Reverser(function, axes).run();
}

}  // namespace tegula::gpu
