#include "cpu/dots/margins.h"

#include <algorithm>
#include <set>

#include "ir/search.h"

namespace tegula::cpu {
namespace {

using ir::Attr;
using ir::Op;
using ir::Opcode;
using ir::Value;

/// A bound along an axis that the mask implies.
RowBound bound_along(const ir::Function& function, Value mask, int axis) {
  const Op* op = function.definition(mask);
  if (op == nullptr) return {};
  SmallVector<int32_t> axes = op->attributes.list(Attr::Axes);
  switch (op->code) {
    case Opcode::ICmp: return bound_of_comparison(function, *op);
    case Opcode::Transpose: return bound_along(function, op->operands[0], axes[axis]);
    case Opcode::And:
      for (Value part : ir::joined_by(function, Opcode::And, mask))
        if (RowBound bound = bound_along(function, part, axis)) return bound;
      return {};
    case Opcode::Broadcast: {
      auto from = static_cast<size_t>(std::ranges::find(axes, axis) - axes.begin());
      bool is_kept =
          from < axes.size() && function.type(op->operands[0]).shape[from] == function.type(mask).shape[axis];
      return is_kept ? bound_along(function, op->operands[0], static_cast<int>(from)) : RowBound();
    }
    default: return {};
  }
}

/// Follows an axis of a tile to every store.
class Search {
 public:
  explicit Search(const ir::Function& function) : function_(function), uses_(function.value_count()) {
    function.walk([&](const Op& op) {
      for (size_t i = 0; i < op.operands.size(); ++i) uses_[op.operands[i].index].emplace_back(&op, i);
    });
  }

  RowBound from(Value tile, int axis) {
    for (reach(tile, axis); !open_.empty();) {
      auto [next, along] = open_.back();
      open_.pop_back();
      for (auto [user, operand] : uses_[next.index])
        if (!follow(*user, operand, along)) return {};
    }
    // The bound must be the same in every iteration that carries the tile.
    for (ir::BlockId body : loops_)
      for (Value scalar : {bound_.start, bound_.limit})
        if (scalar && function_.encloses(body, function_.block_of(scalar))) return {};
    return bound_;
  }

 private:
  bool reach(Value tile, int axis) {
    if (seen_.emplace(tile, axis).second) open_.emplace_back(tile, axis);
    return true;
  }

  bool carry(const Op& loop, size_t variable, int axis) {
    loops_.push_back(loop.regions[0]);
    reach(function_.block(loop.regions[0]).arguments[variable + 1], axis);
    return reach(loop.results[variable], axis);
  }

  bool follow(const Op& user, size_t operand, int axis) {
    switch (user.code) {
      case Opcode::Store: {
        RowBound found = operand == 2 ? bound_along(function_, user.operands[1], axis) : RowBound();
        if (!bound_) bound_ = found;
        return found && found == bound_;
      }
      case Opcode::Transpose: {
        SmallVector<int32_t> axes = user.attributes.list(Attr::Axes);
        return reach(user.result(), static_cast<int>(std::ranges::find(axes, axis) - axes.begin()));
      }
      case Opcode::Dot: {
        int along_k = function_.type(user.result()).rank() - 1 - static_cast<int>(operand);
        return (operand == 2 || axis != along_k) && reach(user.result(), axis);
      }
      case Opcode::For: return carry(user, operand - 1, axis);
      case Opcode::Yield: {
        const Op& owner = function_.op(function_.block(user.block).owner);
        if (owner.code == Opcode::If) return reach(owner.results[operand], axis);
        return owner.code == Opcode::For && carry(owner, operand, axis);
      }
      default: return has_trait(user.code, ir::Elementwise) && reach(user.result(), axis);
    }
  }

  const ir::Function& function_;
  std::vector<std::vector<std::pair<const Op*, size_t>>> uses_;
  std::set<std::pair<Value, int>> seen_;
  std::vector<std::pair<Value, int>> open_;
  std::vector<ir::BlockId> loops_;
  RowBound bound_;
};

}  // namespace

RowBound observed_part(const ir::Function& function, const Plan& plan, const Op& op, int axis) {
  RowBound bound = Search(function).from(op.result(), axis);
  return is_known_at(function, plan, bound, op) ? bound : RowBound();
}

}  // namespace tegula::cpu
