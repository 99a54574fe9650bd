#include "gpu/dots/passes.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "analysis/combiners.h"
#include "gpu/memory/shared_layout.h"
#include "gpu/schedule/rings.h"
#include "gpu/schedule/streams.h"
#include "ir/rewriter.h"

namespace tegula::gpu {
namespace {

using namespace ir;
using Ops = std::vector<const Op*>;

/// What addresses and temporaries need of a thread's registers.
constexpr int spare_registers = 24;
constexpr int most_registers = 255;

int registers_per_thread(const Function& function, const Target& target, Team team) {
  int warps = team.warps;
  if (BlockId producer = producer_region(function)) {
    const Op& roles = function.op(function.block(producer).owner);
    if (SmallVector<int32_t> shares = roles.attributes.list(Attr::Registers); !shares.empty()) return shares[0];
    warps += team.group;  // Registers are dealt by the scheduler, so a lone warp counts as four.
  }
  return std::min(target.registers_per_multiprocessor / (warps * team.lanes), most_registers);
}

class DotInterleaver : public Rewriter {
 public:
  DotInterleaver(const Function& function, int registers) : Rewriter(function), registers_(registers) {}

 private:
  int64_t registers_of(Value value) const {
    const Type& type = source.type(value);
    if (!type.is_tile() || type.storage == Storage::Shared) return 0;
    return int64_t{register_count(source.layout_of(type))} * stored_bytes(type) / 4;
  }

  /// A dot that starts early holds its result, and the dots beside it their operands, for longer.
  enum class Room : uint8_t { None, ToWaitLate, ToStartEarly };

  Room room_in(const Op& loop) const {
    int dots = 0;
    int64_t left = registers_ - spare_registers;
    int64_t factors = 0;
    int64_t largest_factor = 0;
    for (Value carried : loop.results) left -= registers_of(carried);
    for (OpId id : source.block(loop.regions[0]).ops) {
      const Op& op = source.op(id);
      if (!analysis::needs_only_operands(source, op)) return Room::None;
      // A buffer that is filled in the loop is free again as soon as its last dot has started.
      if (op.code == Opcode::ToShared || op.code == Opcode::TakeTurn) return Room::None;
      if (op.code == Opcode::DotWait &&
          (op.get(Attr::Count) != 0 || !source.definition(op.operands[0], Opcode::DotAsync)))
        return Room::None;
      if (op.code != Opcode::DotAsync) continue;
      ++dots;
      factors += registers_of(op.operands[0]);
      largest_factor = std::max(largest_factor, registers_of(op.operands[0]));
      if (source.definition(op.operands[2], Opcode::Splat)) left -= registers_of(op.result());
    }
    return dots < 3 || largest_factor > left ? Room::None : factors > left ? Room::ToWaitLate : Room::ToStartEarly;
  }

  /// The loop's last dot, if it only accumulates and may run into the next iteration. That holds two slots of each
  /// ring at once, and only a producer leaves the older one alone.
  const Op* find_straddler() const {
    std::set<Value> rings;
    const Op* last = nullptr;
    for (const Op* op : ops_) {
      if (op->code == Opcode::DotAsync) last = op;
      if (op->code != Opcode::RingWait) continue;
      const Op& ring = *source.definition(op->operands[0]);
      if (!is_between_roles(ring) || ring.get(Attr::Stages) < 2 || !rings.insert(ring.result()).second) return nullptr;
    }
    return only_accumulates(*last) ? last : nullptr;
  }

  bool only_accumulates(const Op& dot) const {
    Value sum = dot.operands[2];
    Value result = wait_for(dot).result();
    return !source.definition(sum) && source.block_of(sum) == body_ && uses_[sum.index] == 1 &&
           uses_[result.index] == 1 && ops_.back()->operands[source.position(sum) - 1] == result;
  }

  void emit(const Op& op) {
    if (!emitted_.insert(&op).second) return;
    builder.location = op.location;
    copy(op);
  }

  /// Waits for the oldest `count` running dots and for those of the iteration before, and frees the slots that they
  /// read.
  void finish(size_t count) {
    if (count == 0 && inherited_sums_.empty()) return;
    Op wait{.code = Opcode::DotWait,
            .operands = mapped(inherited_sums_),
            .attributes = {{Attr::Count, running_.size() - count}}};
    Values results = std::exchange(inherited_sums_, {});
    for (const Op* dot : std::span(running_).first(count)) {
      wait.operands.push_back(mapped(dot->result()));
      results.push_back(wait_for(*dot).result());
    }
    map(results, builder.create(wait, builder.types_of(wait.operands)));
    running_.erase(running_.begin(), running_.begin() + static_cast<ptrdiff_t>(count));
    for (auto [ring, slot] : std::exchange(inherited_slots_, {})) release_if_held(ring, slot);
    std::erase_if(releases_,
                  [&](const Op* release) { return !is_read(release->operands[0]) && (emit(*release), true); });
  }

  void release_if_held(Value ring, Value slot) {
    builder.emit(Opcode::RingRelease, {mapped(ring), slot, builder.compare(Compare::Ge, slot, builder.i32(0))});
  }

  const Op& wait_for(const Op& dot) const {
    return **std::ranges::find_if(
        ops_, [&](const Op* op) { return op->code == Opcode::DotWait && op->operands[0] == dot.result(); });
  }

  bool reads(const Op& dot, Value ring) const {
    return std::ranges::any_of(dot.operands, [&](Value operand) {
      return source.type(operand).storage == Storage::Shared && shared_owner(source, operand).result() == ring;
    });
  }
  bool is_read(Value ring) const {
    return std::ranges::any_of(running_, [&](const Op* dot) { return reads(*dot, ring); });
  }

  /// How many of the running dots must finish before an op.
  size_t needed_by(const Op& op) const {
    bool is_ring_step = op.code == Opcode::RingWait || op.code == Opcode::RingAcquire;
    if (op.code == Opcode::CopyTile || (is_ring_step && is_read(op.operands[0]))) return running_.size();
    size_t count = running_.size();
    while (count > 0 && std::ranges::count(op.operands, wait_for(*running_[count - 1]).result()) == 0) --count;
    return count;
  }

  /// Adds to `early` what an op needs that has not been emitted, and then the op. False if any of that takes work.
  bool gather(const Op& op, Ops& early) const {
    if (op.block != body_ || std::ranges::count(early, &op) != 0) return true;
    if (emitted_.contains(&op)) return true;
    bool is_free = op.code == Opcode::DotAsync || op.code == Opcode::Splat || op.code == Opcode::RingSlot ||
                   op.code == Opcode::RingWait ||
                   (has_trait(op.code, Pure) && op.regions.empty() && registers_of(op.result()) == 0);
    if (!is_free) return false;
    if (op.code == Opcode::RingSlot) {
      auto waits = [&](const Op* other) {
        return other->code == Opcode::RingWait && other->operands[0] == op.operands[0];
      };
      if (std::ranges::count_if(ops_, waits) > 1) return false;
      if (auto wait = std::ranges::find_if(ops_, waits); wait != ops_.end() && !gather(**wait, early)) return false;
    }
    for (Value operand : op.operands)
      if (const Op* made = source.definition(operand); made && !gather(*made, early)) return false;
    early.push_back(&op);
    return true;
  }

  void start_another() {
    for (const Op* dot : ops_) {
      if (dot->code != Opcode::DotAsync || dot == straddler_ || emitted_.contains(dot)) continue;
      if (Ops early; gather(*dot, early)) {
        for (const Op* op : early) emit(*op);
        return running_.push_back(dot);
      }
    }
  }

  /// Emits the body but for its yield, leaving the last dots running.
  void interleave(Room room) {
    for (const Op* op : ops_) {
      if (op->code == Opcode::DotWait || op->code == Opcode::Yield || emitted_.contains(op)) continue;
      size_t needed = needed_by(*op);
      bool would_idle =
          needed != 0 && needed == running_.size() && op->code != Opcode::CopyTile && op->code != Opcode::DotAsync;
      if (would_idle && room == Room::ToStartEarly) start_another();
      needed = std::max(needed, needed_by(*op));
      // Where registers are short, a tile from shared memory takes those that a running dot's operand leaves.
      if (room == Room::ToWaitLate && op->code == Opcode::FromShared && !emitted_.contains(straddler_))
        needed = running_.size();
      bool takes_inherited =
          std::ranges::any_of(op->operands, [&](Value v) { return std::ranges::count(inherited_sums_, v) != 0; });
      if (needed != 0 || takes_inherited) finish(needed);
      if (emitted_.contains(op)) continue;
      op->code == Opcode::RingRelease&& is_read(op->operands[0]) ? releases_.push_back(op) : emit(*op);
      if (op->code == Opcode::DotAsync) running_.push_back(op);
    }
  }

  void rewrite(const Op& loop) override {
    Room room = loop.code == Opcode::For ? room_in(loop) : Room::None;
    if (room == Room::None) return copy(loop);
    body_ = loop.regions[0];
    ops_.clear();
    for (OpId id : source.block(body_).ops) ops_.push_back(&source.op(id));
    straddler_ = find_straddler();
    Ops late_releases;
    for (const Op* op : ops_)
      if (straddler_ && op->code == Opcode::RingRelease && reads(*straddler_, op->operands[0]))
        late_releases.push_back(op);

    // After the loop's own values come the slots that the iteration before still holds, or -1.
    size_t own = loop.results.size();
    Values initial = mapped(loop.operands.from(1));
    initial.resize(own + late_releases.size(), builder.i32(-1));
    auto body = [&](Value index, const Values& carried) {
      const Values& arguments = source.block(body_).arguments;
      map(arguments[0], index);
      map(arguments.from(1), {carried.data(), own});
      if (straddler_) inherited_sums_ = {straddler_->operands[2]};
      for (size_t i = 0; i < late_releases.size(); ++i)
        inherited_slots_.emplace_back(late_releases[i]->operands[0], carried[own + i]);
      interleave(room);
      finish(running_.size() - (straddler_ ? 1 : 0));
      if (straddler_) map(wait_for(*straddler_).result(), mapped(straddler_->result()));
      running_.clear();
      releases_.clear();
      Values next = mapped(ops_.back()->operands);
      for (const Op* release : late_releases) next.push_back(mapped(release->operands[1]));
      return next;
    };
    Values results = builder.loop(mapped(loop.operands[0]), initial, body, loop.attributes);
    if (straddler_) {
      Value& sum = results[source.position(straddler_->operands[2]) - 1];
      sum = builder.create(Opcode::DotWait, {sum}, builder.type(sum));
    }
    for (size_t i = 0; i < late_releases.size(); ++i) release_if_held(late_releases[i]->operands[0], results[own + i]);
    map(loop.results, {results.data(), own});
  }

  int registers_;
  std::vector<uint32_t> uses_ = count_uses(source);
  BlockId body_;
  Ops ops_;
  const Op* straddler_ = nullptr;
  std::set<const Op*> emitted_;
  Ops running_;   ///< Oldest first.
  Ops releases_;  ///< Put off while dots read their rings.
  /// Of the dot that the iteration before left running: its carried sum, and the rings and slots that it reads.
  Values inherited_sums_;
  std::vector<std::pair<Value, Value>> inherited_slots_;
};

}  // namespace

Function interleave_dots(const Function& function, const Target& target, Team team) {
  int dots = 0;
  function.walk([&](const Op& op) { dots += op.code == Opcode::DotAsync; });
  return dots < 3 ? function : DotInterleaver(function, registers_per_thread(function, target, team)).run();
}

}  // namespace tegula::gpu
