#include "passes/checks/steps.h"

#include <optional>

#include "ir/rewriter.h"

namespace tegula::passes {
namespace {

using namespace ir;

/// An op that moves every element of a tile by one scalar.
struct Step {
  Value from, by;
  Opcode code;
  int64_t scale;
};

std::optional<Step> step_to(const Function& function, Value tile) {
  const Op* op = function.definition(tile);
  if (!op || (op->code != Opcode::Add && op->code != Opcode::Sub && op->code != Opcode::AddPtr)) return std::nullopt;
  for (size_t side : {1, 0}) {
    const Op* splat = function.definition(op->operands[side], Opcode::Splat);
    if (splat && (side == 1 || op->code == Opcode::Add))
      return Step{op->operands[1 - side], splat->operands[0], op->code, op->get(Attr::Scale)};
  }
  return std::nullopt;
}

class StepSummer final : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  Value distance(const Step& step) {
    if (step.code == Opcode::AddPtr)
      return builder.apply_constant(Opcode::Mul, builder.resize(step.by, Scalar::I64, true), step.scale);
    return step.code == Opcode::Add ? step.by : builder.sub(builder.integer(builder.type(step.by), 0), step.by);
  }

  void rewrite(const Op& op) override {
    copy(op);
    if (op.results.size() != 1) return;
    std::optional<Step> last = step_to(target, mapped(op.result()));
    std::optional<Step> earlier = last ? step_to(target, last->from) : std::nullopt;
    // A tile's first step stays, since that is what a mask usually bounds.
    if (!earlier || !step_to(target, earlier->from)) return;
    Value so_far = distance(*earlier);
    Value whole = builder.splat(builder.add(so_far, distance(*last)), source.type(op.result()).shape);
    map(op.result(), last->code == Opcode::AddPtr
                         ? builder.apply(Opcode::AddPtr, {earlier->from, whole}, {{Attr::Scale, 1}})
                         : builder.add(earlier->from, whole));
  }
};

}  // namespace

Function sum_steps(const Function& function) { return StepSummer(function).run(); }

}  // namespace tegula::passes
