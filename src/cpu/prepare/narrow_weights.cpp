#include "cpu/prepare/narrow_weights.h"

#include "analysis/facts.h"
#include "ir/rewriter.h"
#include "ir/search.h"

namespace tegula::cpu {
namespace {

using ir::Op;
using ir::Opcode;
using ir::Scalar;
using ir::Value;

/// The ops of one operand that are looked at.
constexpr int most_ops = 24;

bool multiplies_bytes(const ir::Function& function, const Op& op) {
  return op.code == Opcode::Dot && function.type(op.operands[0]).element == Scalar::I8;
}

class WeightNarrower : public ir::Rewriter {
 public:
  explicit WeightNarrower(const ir::Function& function)
      : Rewriter(function), facts_(function), uses_(count_uses(function)) {}

 private:
  void rewrite(const Op& op) override {
    if (!multiplies_bytes(source, op)) return copy(op);
    ir::Values operands = mapped(op.operands);
    for (int i : {0, 1}) {
      budget_ = most_ops;
      if (Value bytes = low_bytes(op.operands[i])) operands[i] = bytes;
    }
    builder.location = op.location;
    map(op.result(), builder.apply(Opcode::Dot, operands, op.attributes));
  }

  /// None if that would take a tile of wider data, or compute one twice.
  Value low_bytes(Value tile) {
    using enum Opcode;
    const Op* op = source.definition(tile);
    if (op && (op->code == Splat || op->code == Broadcast)) return builder.resize(mapped(tile), Scalar::I8);
    Value itself = source.type(tile).element == Scalar::I8 ? mapped(tile) : Value();
    if (op == nullptr || uses_[tile.index] > 1 || --budget_ < 0) return itself;
    if (op->code == Transpose) {
      Value bytes = low_bytes(op->operands[0]);
      return bytes ? builder.transpose(bytes, op->attributes.list(ir::Attr::Axes)) : itself;
    }
    bool resizes = op->code == Trunc || op->code == SExt || op->code == ZExt;
    if (!resizes && !needs_only_low_bytes(*op)) return itself;
    ir::Values operands;
    for (Value operand : op->operands) {
      operands.push_back(source.type(operand).element == Scalar::I1 ? Value() : low_bytes(operand));
      if (!operands.back()) return itself;
    }
    return resizes ? operands[0] : builder.apply(op->code, operands);
  }

  bool needs_only_low_bytes(const Op& op) const {
    auto lies_in = [&](int operand, int64_t least, int64_t most) {
      return facts_.surely_of(op.operands[operand]).range.within(least, most);
    };
    switch (op.code) {
      case Opcode::Add:
      case Opcode::Sub:
      case Opcode::And:
      case Opcode::Or:
      case Opcode::Xor: return true;
      case Opcode::Shl: return lies_in(1, 0, 7);
      case Opcode::LShr: return lies_in(1, 0, 7) && lies_in(0, 0, UINT8_MAX);
      case Opcode::AShr: return lies_in(1, 0, 7) && lies_in(0, INT8_MIN, INT8_MAX);
      default: return false;
    }
  }

  analysis::Facts facts_;
  std::vector<uint32_t> uses_;
  int budget_ = 0;
};

}  // namespace

ir::Function narrow_weights(const ir::Function& function) {
  bool has_work = ir::any_op(function, [&](const Op& op) { return multiplies_bytes(function, op); });
  return has_work ? WeightNarrower(function).run() : function;
}

}  // namespace tegula::cpu
