#include "cpu/prepare/widen_sums.h"

#include "analysis/combiners.h"
#include "ir/rewriter.h"

namespace tegula::cpu {
namespace {

using ir::Op;
using ir::Opcode;
using ir::Scalar;
using ir::Values;

class SumWidener : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  bool is_narrow_sum(const Op& op) const {
    if (info(op.code).rule != ir::TypeRule::Reduction) return false;
    const Op* sum = analysis::sole_combiner(source, op);
    return sum && sum->code == Opcode::FAdd && sum->attributes.empty() &&
           bit_width(source.type(op.result()).element) == 16;
  }

  void rewrite(const Op& op) override {
    if (!is_narrow_sum(op)) return copy(op);
    const ir::Type& narrow = source.type(op.result());
    const ir::Type wide[] = {narrow.with(Scalar::F32)}, pair[] = {Scalar::F32, Scalar::F32};
    builder.location = op.location;
    ir::Value terms = builder.cast(Opcode::FCast, mapped(op.operands[0]), Scalar::F32);
    ir::BlockId add = builder.region(pair, [&](const Values& in) { return Values{builder.apply(Opcode::FAdd, in)}; });
    Values sums =
        builder.create({.code = op.code, .operands = {terms}, .attributes = op.attributes, .regions = {add}}, wide);
    map(op.result(), builder.cast(Opcode::FCast, sums[0], narrow.element));
  }
};

}  // namespace

ir::Function widen_sums(const ir::Function& function) { return SumWidener(function).run(); }

}  // namespace tegula::cpu
