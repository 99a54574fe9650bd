#include "cpu/orient.h"

#include <bit>
#include <vector>

#include "cpu/plan.h"
#include "ir/rewriter.h"

namespace tegula::cpu {
namespace {

using ir::Attr;
using ir::Op;
using ir::Opcode;
using ir::Value;

class Orienter : public ir::Rewriter {
 public:
  explicit Orienter(const ir::Function& function) : Rewriter(function), unit_axes_(function.value_count()) {
    function.walk([&](const Op& op) { guess(op); });
  }

 private:
  /// Only speed depends on the guess.
  void guess(const Op& op) {
    auto of = [&](size_t operand) { return unit_axes_[op.operands[operand].index]; };
    uint64_t found = 0;
    switch (op.code) {
      case Opcode::Iota: found = 1; break;
      case Opcode::Add:
      case Opcode::AddPtr:
      case Opcode::SMin:
      case Opcode::SMax: found = of(0) | of(1); break;
      case Opcode::Select: found = of(1) | of(2); break;
      case Opcode::Sub:
      case Opcode::SRem:
      case Opcode::URem:
      case Opcode::SExt:
      case Opcode::ZExt:
      case Opcode::Trunc:
      case Opcode::Hint: found = of(0); break;
      case Opcode::Broadcast:
      case Opcode::Transpose: {
        SmallVector<int32_t> axes = op.attributes.list(Attr::Axes);
        for (size_t i = 0; i < axes.size(); ++i)
          found |= op.code == Opcode::Broadcast ? (of(0) >> i & 1) << axes[i] : (of(0) >> axes[i] & 1) << i;
        break;
      }
      case Opcode::For:
      case Opcode::While: {
        const ir::Values& arguments = source.block(op.regions[0]).arguments;
        for (size_t i = 1; i < op.operands.size(); ++i)
          unit_axes_[arguments[op.code == Opcode::For ? i : i - 1].index] = unit_axes_[op.results[i - 1].index] = of(i);
        return;
      }
      default: return;
    }
    unit_axes_[op.result().index] = found;
  }

  void rewrite(const Op& op) override {
    if (op.code != Opcode::Load && op.code != Opcode::Store) return copy(op);
    const ir::Shape& shape = source.type(op.operands[0]).shape;
    uint64_t axes = unit_axes_[op.operands[0].index];
    if (axes == 0) return copy(op);
    int adjacent = static_cast<int>(std::bit_width(axes)) - 1, last = vector_axis(shape);
    if (adjacent >= last || shape[adjacent] < shortest_worthwhile) return copy(op);

    SmallVector<int32_t> swap;
    for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis)
      swap.push_back(axis == adjacent ? last : axis == last ? adjacent : axis);
    builder.location = op.location;
    ir::Values turned;
    for (Value operand : op.operands) turned.push_back(builder.transpose(mapped(operand), swap));
    if (op.code == Opcode::Store) return builder.emit(op.code, turned, op.attributes);
    map(op.result(), builder.transpose(builder.apply(op.code, turned, op.attributes), swap));
  }

  static constexpr int shortest_worthwhile = 4;
  /// For each value, the set of axes along which it seems to count up by one.
  std::vector<uint64_t> unit_axes_;
};

}  // namespace

ir::Function orient_accesses(const ir::Function& function) { return Orienter(function).run(); }

}  // namespace tegula::cpu
