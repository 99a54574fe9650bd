#include "gpu/choose_boxes.h"

#include <algorithm>
#include <map>

#include "gpu/access_order.h"
#include "gpu/boxes.h"
#include "gpu/shared_layout.h"

namespace tegula::gpu {
namespace {

using namespace ir;

constexpr int widest_box_bytes = 128;
constexpr int longest_box_side = 256;

/// Finds what a producer can compute by itself. It has no tiles in registers, and runs ahead of or behind the stores.
class ProducerReach {
 public:
  ProducerReach(const Function& function, AccessOrder& order) : function_(function), order_(order) {}

  bool reaches(const Op& op) {
    for (OpId owner = function_.block(op.block).owner; owner;) {
      const Op& around = function_.op(owner);
      if ((around.code != Opcode::For && around.code != Opcode::If) || !computes(around.operands[0])) return false;
      owner = function_.block(around.block).owner;
    }
    return true;
  }

  bool computes(Value value) {
    if (auto known = known_.find(value); known != known_.end()) return known->second;
    return known_[value] = examine(value);
  }

  bool computes_all(std::span<const Value> values) {
    return std::ranges::all_of(values, [&](Value value) { return computes(value); });
  }

 private:
  bool examine(Value value) {
    const Op* op = function_.definition(value);
    if (!op) {
      OpId owner = function_.block(function_.block_of(value)).owner;
      return !owner || (function_.op(owner).code == Opcode::For && function_.position(value) == 0);
    }
    if (op->code == Opcode::If) {
      size_t place = function_.position(value);
      return computes(op->operands[0]) && std::ranges::all_of(op->regions, [&](BlockId side) {
               return computes(function_.terminator(side).operands[place]);
             });
    }
    if (op->code == Opcode::Load)
      return !function_.type(value).is_tile() && computes_all(op->operands) && order_.may_load_again(*op);
    bool is_cheap = has_trait(op->code, Elementwise) || op->code == Opcode::Hint || op->code == Opcode::Splat ||
                    op->code == Opcode::Broadcast || op->code == Opcode::Transpose ||
                    (op->operands.empty() && has_trait(op->code, Pure));
    return is_cheap && computes_all(op->operands);
  }

  const Function& function_;
  AccessOrder& order_;
  std::map<Value, bool> known_;
};

/// Either axis may turn out to be the contiguous one, and a swizzle needs eight rows.
bool fits_slabs(const Type& type) {
  int shorter = type.rank() == 2 ? std::min(type.shape[0], type.shape[1]) : 0;
  return shorter >= 8 && shorter * stored_bytes(type) >= 16;
}

}  // namespace

std::array<uint32_t, 2> box_of(const Type& tile, int axis) {
  return {static_cast<uint32_t>(std::min(tile.shape[axis], widest_box_bytes / stored_bytes(tile))),
          static_cast<uint32_t>(std::min(tile.shape[1 - axis], longest_box_side))};
}

Function choose_boxes(const Function& function, bool with_stores, Assumptions& assumptions) {
  std::vector<bool> feeds_dot = find_dot_feeders(function);
  Assumptions trial = assumptions;
  AccessOrder order(function, trial);
  ProducerReach producer(function, order);
  std::vector<OpId> candidates;
  bool streams = false;
  function.walk([&](const Op& op) {
    if (op.code != Opcode::Load || !feeds_dot[op.result().index] || !fits_slabs(function.type(op.result()))) return;
    if (!producer.reaches(op) || !producer.computes_all({op.operands.data(), 2})) return;
    if (!order.may_load_early(op, Function::body())) return;
    candidates.push_back(op.id);
    streams |= outermost_loop(function, op) != nullptr;
  });
  if (!streams) return function;
  function.walk([&](const Op& op) {
    if (with_stores && op.code == Opcode::Store && fits_slabs(function.type(op.operands[2])) &&
        order.may_store_late(op))
      candidates.push_back(op.id);
  });

  Function boxed = form_boxes(function, candidates, trial);
  streams = false;
  boxed.walk([&](const Op& op) {
    if (op.code != Opcode::BoxLoad && op.code != Opcode::BoxStore) return;
    streams |= op.code == Opcode::BoxLoad && outermost_loop(boxed, op);
    const Type& tile = boxed.type(op.code == Opcode::BoxLoad ? op.result() : op.operands[0]);
    TensorMapRecipe& map = trial.recipe.tensor_maps[op.get(Attr::Id)];
    map.box.fill(1);
    std::ranges::copy(box_of(tile, op.get<int>(Attr::Axis)), map.box.begin());
    uint32_t row_bytes = map.box[0] * stored_bytes(tile);
    map.swizzle_bytes = row_bytes > 16 ? row_bytes : 0;
  });
  if (!streams) return function;
  assumptions = trial;
  return boxed;
}

}  // namespace tegula::gpu
