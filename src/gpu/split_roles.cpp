#include "gpu/split_roles.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "gpu/dot_layouts.h"
#include "gpu/rings.h"
#include "gpu/shared_layout.h"
#include "ir/rewriter.h"

namespace tegula::gpu {
namespace {

using namespace ir;

constexpr int producer_registers = 40;

class RoleSplitter : public Rewriter {
 public:
  RoleSplitter(const Function& function, const Target& machine, Team team, const RoleOptions& options)
      : Rewriter(function), machine_(machine), team_(team), options_(options) {
    plan();
  }

  Function split() {
    if (rings_.empty()) return source;
    for (RingPlan& ring : rings_)
      ring.value = builder.create(Opcode::Ring, {}, Scalar::Token,
                                  {{Attr::Stages, ring.stages}, {Attr::Bytes, ring.bytes}, {Attr::Warps, team_.warps}});
    Op roles{.code = Opcode::Roles, .attributes = share_registers()};
    for (bool is_producer : {false, true}) {
      is_producer_ = is_producer;
      roles.regions.push_back(builder.region({}, [&](const Values&) {
        cursors_.assign(rings_.size(), {builder.i32(0), builder.i32(0)});
        return inline_block(Function::body(), target.block(Function::body()).arguments);
      }));
    }
    builder.create(roles, {});
    builder.emit(Opcode::Yield);
    remove_dead_code(target);
    return std::move(target);
  }

 private:
  struct RingPlan {
    int stages;
    int64_t bytes;
    BlockId latest;  ///< Of the last batch that was given the ring.
    Value value;
  };
  struct Member {
    size_t ring = 0;
    int64_t offset = 0;
    int64_t announced_bytes = 0;  ///< On the first member of a slot: those of all.
    bool is_last = false;
  };
  struct Cursor {
    Value slot;
    Value phase;
  };

  int stages_in(BlockId block) const {
    OpId owner = source.block(block).owner;
    if (!owner) return 1;
    const Op& around = source.op(owner);
    if (around.code != Opcode::For) return stages_in(around.block);
    bool is_innermost = true;
    source.walk(block, [&](const Op& op) { is_innermost &= info(op.code).rule != TypeRule::Loop; });
    int asked = around.get(Attr::Stages) ? around.get<int>(Attr::Stages) : options_.stages;
    return is_innermost ? std::min(std::max(asked, 2), options_.most_stages) : 1;
  }

  /// Loads with no dot or control flow between them, which fill one slot.
  struct Batch {
    std::vector<const Op*> loads;
    int stages = 0;
    int64_t bytes = 0;
  };

  void find_batches(BlockId block, std::vector<Batch>& batches) {
    bool is_open = false;
    for (OpId id : source.block(block).ops) {
      const Op& op = source.op(id);
      if (op.code == Opcode::BoxLoad) {
        if (!std::exchange(is_open, true)) batches.push_back({.stages = stages_in(block)});
        Batch& batch = batches.back();
        batch.loads.push_back(&op);
        int64_t bytes = tile_bytes(source.type(op.result()));
        members_[id].offset = batch.bytes;
        members_[batch.loads.front()->id].announced_bytes += bytes;
        batch.bytes += round_up(bytes, buffer_alignment);
      }
      if (op.code == Opcode::Dot || !op.regions.empty()) is_open = false;
      for (BlockId region : op.regions) find_batches(region, batches);
    }
  }

  /// A block is done with its slots when it ends, so the batches after it may use its rings.
  void plan() {
    std::vector<Batch> batches;
    find_batches(Function::body(), batches);
    for (const Batch& batch : batches) {
      auto serves = [&](const RingPlan& ring) {
        return ring.stages >= batch.stages && ring.bytes == batch.bytes &&
               !source.encloses(ring.latest, batch.loads[0]->block);
      };
      size_t ring = std::ranges::find_if(rings_, serves) - rings_.begin();
      if (ring == rings_.size()) rings_.push_back({batch.stages, batch.bytes});
      rings_[ring].latest = batch.loads[0]->block;
      for (const Op* load : batch.loads) members_[load->id].ring = ring;
      members_[batch.loads.back()->id].is_last = true;
    }
  }

  /// One more warp would lower every thread's register limit. Where that would hurt, the producer is a whole warp
  /// group, since only such a group can hand its registers to the others.
  Attributes share_registers() const {
    int64_t sums = 0;
    int64_t ring_bytes = 0;
    source.walk([&](const Op& op) {
      if (op.code == Opcode::Dot) sums = std::max(sums, source.type(op.result()).elements() / team_.threads());
    });
    for (const RingPlan& ring : rings_) ring_bytes += ring.stages * ring.bytes;
    bool is_one_group = team_.warps == group_warps;
    bool fits_twice = 2 * (ring_bytes + 2 * buffer_alignment) <= machine_.shared_bytes_per_multiprocessor;
    bool trades = sums >= 32 && (team_.warps == 2 * group_warps || (is_one_group && fits_twice && sums >= 64));
    if (!trades || !options_.may_trade_registers) return {{Attr::Warps, 1}};

    int groups = team_.warps / group_warps;
    int pool = machine_.registers_per_multiprocessor / (is_one_group ? 2 : 1) / (group_warps * team_.lanes);
    int at_entry = pool / (groups + 1) / 8 * 8;
    int32_t shares[] = {(at_entry * (groups + 1) - producer_registers) / groups / 8 * 8, producer_registers};
    return Attributes{{Attr::Warps, group_warps}}.set_list(Attr::Registers, shares);
  }

  void rewrite_load(const Op& load) {
    const Member& member = members_.at(load.id);
    const RingPlan& ring = rings_[member.ring];
    Cursor& cursor = cursors_[member.ring];
    const Type& type = source.type(load.result());
    if (member.announced_bytes != 0 && is_producer_)
      builder.emit(Opcode::RingAcquire, {ring.value, cursor.slot, cursor.phase},
                   {{Attr::Bytes, member.announced_bytes}});
    if (member.announced_bytes != 0 && !is_producer_)
      builder.emit(Opcode::RingWait, {ring.value, cursor.slot, cursor.phase});
    Value shared = builder.create(Opcode::RingSlot, {ring.value, cursor.slot},
                                  slab_type(target, type, load.get<int>(Attr::Axis)), {{Attr::Offset, member.offset}});
    if (is_producer_) {
      Values operands{shared, ring.value, cursor.slot};
      operands.append(mapped(load.operands));
      builder.emit(Opcode::CopyBox, operands, load.attributes);
    }
    map(load.result(), builder.create(Opcode::FromShared, {shared}, type));
    if (!member.is_last) return;
    cursor.slot = next_slot(builder, cursor.slot, ring.stages);
    Value has_turned = builder.compare(Compare::Eq, cursor.slot, builder.i32(0));
    cursor.phase = builder.apply(Opcode::Xor, {cursor.phase, builder.resize(has_turned, Scalar::I32, false)});
  }

  /// Carries the cursors of the rings used inside a loop or a branch through it.
  void rewrite_control(const Op& op, const std::set<size_t>& used) {
    auto with_cursors = [&](Values values) {
      for (size_t ring : used) values.append(Values{cursors_[ring].slot, cursors_[ring].phase});
      return values;
    };
    auto take_cursors = [&](Values values) {
      size_t kept = values.size() - 2 * used.size();
      size_t at = kept;
      for (size_t ring : used) cursors_[ring] = {values[at], values[at + 1]}, at += 2;
      values.resize(kept);
      return values;
    };
    Values results;
    if (op.code == Opcode::For) {
      auto body = [&](Value index, const Values& carried) {
        Values arguments = take_cursors(carried);
        arguments.insert_at(0, index);
        return with_cursors(inline_block(op.regions[0], arguments));
      };
      results = builder.loop(mapped(op.operands[0]), with_cursors(mapped(op.operands.from(1))), body, op.attributes);
    } else {
      Values before = with_cursors({});
      auto side = [&](int which) {
        take_cursors(before);
        return with_cursors(inline_block(op.regions[which], {}));
      };
      results = builder.branch(mapped(op.operands[0]), [&] { return side(0); }, [&] { return side(1); });
    }
    map(op.results, take_cursors(results));
  }

  void rewrite(const Op& op) override {
    if (op.code == Opcode::BoxLoad) return rewrite_load(op);
    std::set<size_t> used;
    for (BlockId region : op.regions)
      source.walk(region, [&](const Op& inner) {
        if (inner.code == Opcode::BoxLoad) used.insert(members_.at(inner.id).ring);
      });
    if (!used.empty()) return rewrite_control(op, used);
    bool is_control = op.code == Opcode::For || op.code == Opcode::If;
    if (!is_producer_ || is_control || !(traits_of(source, op) & (Writes | Effect))) return copy(op);
    // Effects are the consumer's. No coordinate depends on their results, so these stand-ins end up unused.
    for (Value result : op.results) map(result, builder.constant(source.type(result), 0));
  }

  const Target& machine_;
  Team team_;
  RoleOptions options_;
  std::vector<RingPlan> rings_;
  std::map<OpId, Member> members_;
  std::vector<Cursor> cursors_;
  bool is_producer_ = false;
};

}  // namespace

Function split_roles(const Function& function, const Target& target, Team team, const RoleOptions& options) {
  return RoleSplitter(function, target, team, options).split();
}

}  // namespace tegula::gpu
