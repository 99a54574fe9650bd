#include "gpu/prepare/passes.h"

#include <bit>
#include <cmath>
#include <map>
#include <set>
#include <utility>

#include "analysis/combiners.h"
#include "ir/rewriter.h"

namespace tegula::gpu {
namespace {

using namespace ir;

/// Positive floats are ordered as their bits are. A product of two in this range is positive and finite too.
constexpr int64_t least_scale = std::bit_cast<int32_t>(0x1p-60F);
constexpr int64_t most_scale = std::bit_cast<int32_t>(0x1p60F);

class ScaleLifter : public Rewriter {
 public:
  ScaleLifter(const Function& function, Assumptions& assumptions) : Rewriter(function), assumptions_(assumptions) {
    std::set<std::pair<Value, Value>> fused;
    function.walk([&](const Op& op) {
      if (op.code != Opcode::Fma) return;
      fused.emplace(op.operands[0], op.operands[1]);
      assume_ordinary(op.operands[1]);
    });
    function.walk([&](const Op& op) {
      if (!analysis::is_float_maximum(function, op) || function.type(op.result()).element != Scalar::F32) return;
      const Op* product = function.definition(op.operands[0], Opcode::FMul);
      if (!product || !product->attributes.empty()) return;
      for (int side : {1, 0}) {
        Value tile = product->operands[1 - side];
        const Op* splat = function.definition(product->operands[side], Opcode::Splat);
        // Nothing is gained unless the product's other uses have taken it in.
        if (splat && fused.contains({tile, splat->result()}) && assume_positive(splat->operands[0]))
          factors_[op.id] = {tile, splat->operands[0]};
      }
    });
  }

  bool has_work() const { return !factors_.empty() || !positives_.empty(); }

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

  /// Masked logits are scaled by `where(0 < |c| < inf, |c|, 1)`, and their tile by the rest of `c`, which is mostly 1.
  void assume_ordinary(Value factor) {
    if (const Op* negation = source.definition(factor, Opcode::FNeg)) factor = negation->operands[0];
    const Op* splat = source.definition(factor, Opcode::Splat);
    const Op* choice = splat ? source.definition(splat->operands[0], Opcode::Select) : nullptr;
    const Op* size = choice ? source.definition(choice->operands[1], Opcode::FAbs) : nullptr;
    if (size && source.type(size->result()).element == Scalar::F32 && assume_positive(size->operands[0]))
      positives_.insert({size->operands[0], size->result()});
  }

  /// The outcome of comparing a positive, finite scalar with zero or infinity.
  std::optional<bool> decide(const Op& test) const {
    std::optional<uint64_t> bound = constant_bits(source, test.operands[1]);
    auto how = test.get<Compare>(Attr::Compare);
    if (!positives_.contains(test.operands[0]) || (how != Compare::Lt && how != Compare::Gt)) return std::nullopt;
    if (bound == 0U) return how == Compare::Gt;
    return bound == std::bit_cast<uint32_t>(INFINITY) ? std::optional(how == Compare::Lt) : std::nullopt;
  }

  void rewrite(const Op& op) override {
    if (std::optional<bool> outcome = op.code == Opcode::FCmp ? decide(op) : std::nullopt)
      return map(op.result(), builder.boolean(*outcome));
    auto found = factors_.find(op.id);
    if (found == factors_.end()) return copy(op);
    auto [tile, scale] = found->second;
    Op twin{.code = op.code, .operands = {mapped(tile)}, .attributes = op.attributes};
    twin.regions.push_back(copy_region(op.regions[0]));
    Value top = builder.create(twin, source_types(op.results))[0];
    map(op.result(), builder.apply(Opcode::FMul, {top, builder.splat(mapped(scale), builder.type(top).shape)}));
  }

  Assumptions& assumptions_;
  std::set<Value> positives_;
  /// By maximum: the tile and the scalar whose product it takes.
  std::map<OpId, std::pair<Value, Value>> factors_;
};

}  // namespace

Function lift_scales(const Function& function, Assumptions& assumptions) {
  ScaleLifter lifter(function, assumptions);
  return lifter.has_work() ? lifter.run() : function;
}

}  // namespace tegula::gpu
