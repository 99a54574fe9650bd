#include "gpu/lift_scales.h"

#include <bit>
#include <limits>
#include <map>

#include "gpu/access_order.h"
#include "gpu/combiners.h"
#include "ir/rewriter.h"

namespace tegula::gpu {
namespace {

using namespace ir;

/// Positive floats are ordered as their bits are. A product of two in this range is positive and finite too.
constexpr int64_t least_scale = std::bit_cast<int32_t>(0x1p-60F);
constexpr int64_t most_scale = std::bit_cast<int32_t>(0x1p60F);
constexpr uint64_t minus_infinity = std::bit_cast<uint32_t>(-std::numeric_limits<float>::infinity());

class ScaleLifter : public Rewriter {
 public:
  ScaleLifter(const Function& function, Assumptions& assumptions) : Rewriter(function), assumptions_(assumptions) {
    function.walk([&](const Op& op) {
      const Op* combiner = op.code == Opcode::Reduce ? sole_combiner(function, op) : nullptr;
      // Elsewhere the gain is too small to be worth a guard.
      if (!combiner || combiner->code != Opcode::FMax || !outermost_loop(function, op)) return;
      if (function.type(op.result()).element != Scalar::F32) return;
      if (Value scale = find_scale(op.operands[0])) scales_[op.id] = scale;
    });
  }

  bool has_work() const { return !scales_.empty(); }

 private:
  bool may_be_bounded(Value scalar) const {
    if (auto bits = constant_bits(source, scalar)) return *bits >= least_scale && *bits <= most_scale;
    return assumptions_.allowed() && !source.definition(scalar) && source.block_of(scalar) == Function::body();
  }

  bool assume_positive(Value scalar) {
    const Op* product = source.definition(scalar, Opcode::FMul);
    Values factors = product ? product->operands : Values{scalar};
    for (Value factor : factors)
      if (!may_be_bounded(factor)) return false;
    for (Value factor : factors) {
      if (source.definition(factor)) continue;
      Term bits{.kind = Term::Kind::Argument, .bits = 32, .number = static_cast<int64_t>(source.position(factor))};
      assumptions_.add_guard({assumptions_.add_term(bits), least_scale, most_scale});
    }
    return true;
  }

  /// The positive scalar that a tile is a multiple of; none if there is none. Masking with -inf keeps that so.
  Value find_scale(Value tile) {
    const Op* op = source.definition(tile);
    if (op && op->code == Opcode::Select && constant_bits(source, op->operands[2]) == minus_infinity) {
      Value scale = find_scale(op->operands[1]);
      if (scale) scales_[op->id] = scale;
      return scale;
    }
    if (!op || op->code != Opcode::FMul || op->get(Attr::Precise)) return {};
    for (int side : {1, 0}) {
      const Op* splat = source.definition(op->operands[side], Opcode::Splat);
      if (!splat || !assume_positive(splat->operands[0])) continue;
      unscaled_[tile] = op->operands[1 - side];
      return splat->operands[0];
    }
    return {};
  }

  void rewrite(const Op& op) override {
    auto scale = scales_.find(op.id);
    if (scale == scales_.end()) return copy(op);
    Value scaled = op.operands[op.code == Opcode::Select ? 1 : 0];
    Value kept = mapped(scaled);
    map(scaled, unscaled_.contains(scaled) ? mapped(unscaled_.at(scaled)) : lifted_.at(scaled));
    copy(op);
    map(scaled, kept);
    Value bare = lifted_[op.result()] = mapped(op.result());
    map(op.result(),
        builder.apply(Opcode::FMul, {bare, builder.splat(mapped(scale->second), builder.type(bare).shape)}));
  }

  Assumptions& assumptions_;
  std::map<OpId, Value> scales_;     ///< Of the ops that a scale is lifted over.
  std::map<Value, Value> unscaled_;  ///< From a product to its other factor, in the source.
  std::map<Value, Value> lifted_;    ///< From such an op's result to what it gives without the scale, in the target.
};

}  // namespace

Function lift_scales(const Function& function, Assumptions& assumptions) {
  ScaleLifter lifter(function, assumptions);
  return lifter.has_work() ? lifter.run() : function;
}

}  // namespace tegula::gpu
