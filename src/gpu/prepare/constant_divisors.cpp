#include "gpu/prepare/passes.h"

#include <bit>
#include <cmath>

#include "ir/rewriter.h"

namespace tegula::gpu {
namespace {

using namespace ir;

class Reciprocals : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void rewrite(const Op& op) override {
    if (op.code != Opcode::FDiv || op.get(Attr::Precise) || op.get(Attr::Rounding)) return copy(op);
    const Type& type = source.type(op.result());
    std::optional<uint64_t> bits = constant_bits(source, op.operands[1]);
    if (!bits || type.element != Scalar::F32) return copy(op);
    auto divisor = std::bit_cast<float>(static_cast<uint32_t>(*bits));
    if (!std::isnormal(divisor) || !std::isnormal(1 / divisor)) return copy(op);
    Values factors{mapped(op.operands[0]), builder.floating(type, 1 / divisor)};
    map(op.result(), builder.apply(Opcode::FMul, factors, {{Attr::Precise, true}}));
  }
};

}  // namespace

Function multiply_by_constant_reciprocals(const Function& function) { return Reciprocals(function).run(); }

}  // namespace tegula::gpu
