#include "gpu/schedule/passes.h"

#include <algorithm>
#include <map>

#include "gpu/dots/uses.h"
#include "gpu/layout/coalescing.h"
#include "gpu/memory/shared_layout.h"
#include "gpu/schedule/buffer_copies.h"
#include "gpu/schedule/looking_ahead.h"
#include "gpu/schedule/rings.h"
#include "gpu/schedule/side_loads.h"
#include "ir/search.h"

namespace tegula::gpu {
namespace {

using namespace ir;

class LoadStager : public LookingAhead {
 public:
  LoadStager(const Function& function, const Target& machine, int stages, bool takes_all, Assumptions& assumptions)
      : LookingAhead(function, assumptions),
        machine_(machine),
        stages_(stages),
        takes_all_(takes_all),
        facts_(function),
        feeds_dot_(find_dot_feeders(function)),
        is_side_(find_side_loads(function)) {}

  /// For a load in an innermost loop; empty if there is none.
  std::string_view obstacle_to(const Op& load) {
    const Type& type = source.type(load.result());
    if (machine_.has_buffer_copies)
      if (std::string_view reason = why_no_buffer_copy(source, facts_, load, machine_); !reason.empty()) return reason;
    if (type.rank() < 2) return "it is a vector of narrow elements that is not contiguous and aligned";
    Coalescing wanted = coalescing_of(source, facts_, load);
    if (wanted.vector * wanted.element_bytes < narrowest_copy_bytes) return "cp.async needs 4 bytes at a time";
    if (wanted.axis < type.rank() - 2) return "it is contiguous along a batch axis";
    return is_foreseeable(load.result(), load.block) ? "" : unforeseeable;
  }

 private:
  struct Member {
    const Op* load;
    Type shared;
    int64_t offset;
  };

  std::vector<Member> choose_members(BlockId body) {
    std::vector<Member> members;
    int64_t offset = 0;
    for (OpId id : source.block(body).ops) {
      const Op& op = source.op(id);
      if (op.code != Opcode::Load) continue;
      if (!(takes_all_ || feeds_dot_[op.result().index] || is_side_[op.result().index]) || !obstacle_to(op).empty())
        continue;
      const Type& type = source.type(op.result());
      members.push_back({&op, slab_type(target, type, coalescing_of(source, facts_, op).axis), offset});
      offset += round_up(tile_bytes(type), buffer_alignment);
    }
    auto is_side = [&](const Member& member) { return is_side_[member.load->result().index]; };
    return !takes_all_ && std::ranges::all_of(members, is_side) ? std::vector<Member>() : members;
  }

  Value slot_of(const Member& member, Value ring, Value slot) {
    return builder.create(Opcode::RingSlot, {ring, slot}, member.shared, {{Attr::Offset, member.offset}});
  }

  /// Returns the cursors of the iteration after.
  Values fill(Iteration iteration, const std::vector<Member>& members, Value ring, Value slot) {
    for (const Member& member : members) {
      builder.location = member.load->location;
      Value pointer = value_in(member.load->operands[0], iteration);
      Value mask = mask_in(*member.load, iteration);
      builder.emit(Opcode::CopyTile, {pointer, mask, slot_of(member, ring, slot)});
    }
    builder.emit(Opcode::RingCommit, {ring, slot});
    return next_cursors(iteration);
  }

  void pipeline(const Op& loop, const std::vector<Member>& members, int stages) {
    int64_t bytes = members.back().offset + round_up(tile_bytes(members.back().shared), buffer_alignment);
    Value ring = builder.create(Opcode::Ring, {}, Scalar::Token, {{Attr::Stages, stages}, {Attr::Bytes, bytes}});
    Value count = mapped(loop.operands[0]);
    Value zero = builder.i32(0);
    int ahead = stages - 1;
    auto fill_first = [&](Value index, const Values& cursors) {
      return fill(iteration_at(loop, index, cursors), members, ring, builder.resize(index, Scalar::I32));
    };
    Values cursors = builder.loop(builder.integer(builder.type(count), ahead), first_cursors(loop), fill_first);

    Values initial{zero, builder.i32(ahead)};
    initial.append(cursors);
    size_t added = initial.size();
    initial.append(mapped(loop.operands.from(1)));
    auto body = [&](Value index, const Values& carried) {
      Value full = carried[0];
      Value spare = carried[1];
      builder.emit(Opcode::RingWait, {ring, full, zero}, {{Attr::Count, ahead - 1}});
      Iteration later = iteration_at(loop, builder.apply_constant(Opcode::Add, index, ahead), carried.from(2));
      Values advanced = fill(later, members, ring, spare);
      for (const Member& member : members) staged_[member.load->id] = slot_of(member, ring, full);
      Values arguments{index};
      arguments.append(carried.from(added));
      Values yielded = inline_block(loop.regions[0], arguments);
      Values next{next_slot(builder, full, stages), full};
      next.append(advanced);
      next.append(yielded);
      return next;
    };
    Values results = builder.loop(count, initial, body, {{Attr::Unroll, loop.get(Attr::Unroll)}});
    // The copies past the end still write zeros, so they must finish before the memory is used again.
    builder.emit(Opcode::RingWait, {ring, zero, zero});
    map(loop.results, results.from(added));
  }

  /// A copy leaves zeros where it is masked off.
  bool is_zero_filled(const Op& load) const { return constant_bits(source, load.operands[2]) == 0; }

  Value read(const Op& load, Value slot) {
    Value tile = builder.create(Opcode::FromShared, {slot}, source.type(load.result()));
    if (is_zero_filled(load)) return tile;
    return builder.select(mapped(load.operands[1]), tile, mapped(load.operands[2]));
  }

  void rewrite(const Op& op) override {
    if (auto slot = staged_.find(op.id); slot != staged_.end()) return map(op.result(), read(op, slot->second));
    // A stack is read where its copy lands.
    const Op* stack = op.code == Opcode::ToShared ? source.definition(op.operands[0]) : nullptr;
    if (stack && staged_.contains(stack->id) && is_zero_filled(*stack)) return map(op.result(), staged_[stack->id]);
    if (!may_look_ahead(op)) return copy(op);
    std::vector<Member> members = choose_members(op.regions[0]);
    members.empty() ? copy(op) : pipeline(op, members, stages_);
  }

  const Target& machine_;
  int stages_;
  bool takes_all_;
  analysis::Facts facts_;
  std::vector<bool> feeds_dot_;
  std::vector<bool> is_side_;
  std::map<OpId, Value> staged_;
};

}  // namespace

std::string_view why_not_staged(const Function& function, const Op& load, const Target& target,
                                Assumptions assumptions) {
  return LoadStager(function, target, 0, false, assumptions).obstacle_to(load);
}

Function stage_loads(const Function& function, const Target& target, int stages, bool takes_all,
                     Assumptions& assumptions) {
  return stages > 1 ? LoadStager(function, target, stages, takes_all, assumptions).run() : function;
}

}  // namespace tegula::gpu
