#include "gpu/interleave_dots.h"

#include <algorithm>
#include <set>
#include <utility>
#include <vector>

#include "gpu/rings.h"
#include "gpu/shared_layout.h"
#include "gpu/streams.h"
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
    warps += group_warps;  // Registers are dealt by the scheduler, so a lone warp counts as four.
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

  bool is_worthwhile(const Op& loop) const {
    BlockId body = loop.regions[0];
    int dots = 0;
    int64_t registers = spare_registers;
    for (Value carried : loop.results) registers += registers_of(carried);
    for (OpId id : source.block(body).ops) {
      const Op& op = source.op(id);
      if (!op.regions.empty() && info(op.code).rule != TypeRule::Reduction) return false;
      // A buffer that is filled in the loop is free again as soon as its last dot has started.
      if (op.code == Opcode::ToShared || op.code == Opcode::TakeTurn) return false;
      if (op.code == Opcode::DotWait &&
          (op.get(Attr::Count) != 0 || !source.definition(op.operands[0], Opcode::DotAsync)))
        return false;
      if (op.code != Opcode::DotAsync) continue;
      ++dots;
      registers += registers_of(op.operands[0]);
      if (source.definition(op.operands[2], Opcode::Splat)) registers += registers_of(op.result());
    }
    return dots >= 3 && registers <= registers_;
  }

  void emit(const Op& op) {
    if (!emitted_.insert(&op).second) return;
    builder.location = op.location;
    copy(op);
  }

  /// Waits for the oldest `count` running dots, and frees the slots that they read.
  void finish(size_t count) {
    if (count == 0) return;
    Op wait{.code = Opcode::DotWait, .attributes = {{Attr::Count, running_.size() - count}}};
    Values results;
    for (const Op* dot : std::span(running_).first(count)) {
      wait.operands.push_back(mapped(dot->result()));
      results.push_back(wait_for(*dot).result());
    }
    map(results, builder.create(wait, builder.types_of(wait.operands)));
    running_.erase(running_.begin(), running_.begin() + static_cast<ptrdiff_t>(count));
    std::erase_if(releases_,
                  [&](const Op* release) { return !is_read(release->operands[0]) && (emit(*release), true); });
  }

  const Op& wait_for(const Op& dot) const {
    return **std::ranges::find_if(
        ops_, [&](const Op* op) { return op->code == Opcode::DotWait && op->operands[0] == dot.result(); });
  }

  /// Whether a running dot reads a ring.
  bool is_read(Value ring) const {
    return std::ranges::any_of(running_, [&](const Op* dot) {
      return std::ranges::any_of(dot->operands, [&](Value operand) {
        return source.type(operand).storage == Storage::Shared && shared_owner(source, operand).result() == ring;
      });
    });
  }

  /// How many of the running dots must finish before an op.
  size_t needed_by(const Op& op) const {
    bool is_ring_step = op.code == Opcode::RingWait || op.code == Opcode::RingAcquire;
    if (op.code == Opcode::Yield || op.code == Opcode::CopyTile || (is_ring_step && is_read(op.operands[0])))
      return running_.size();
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
      if (dot->code != Opcode::DotAsync || emitted_.contains(dot)) continue;
      if (Ops early; gather(*dot, early)) {
        for (const Op* op : early) emit(*op);
        return running_.push_back(dot);
      }
    }
  }

  Values interleave(BlockId body, const Values& arguments) {
    map(source.block(body).arguments, arguments);
    body_ = body;
    ops_.clear();
    for (OpId id : source.block(body).ops) ops_.push_back(&source.op(id));
    for (const Op* op : ops_) {
      if (op->code == Opcode::DotWait || emitted_.contains(op)) continue;
      size_t needed = needed_by(*op);
      if (needed != 0 && needed == running_.size() && op->code != Opcode::CopyTile && op->code != Opcode::DotAsync)
        start_another();
      finish(std::max(needed, needed_by(*op)));
      if (op->code == Opcode::Yield || emitted_.contains(op)) continue;
      op->code == Opcode::RingRelease&& is_read(op->operands[0]) ? releases_.push_back(op) : emit(*op);
      if (op->code == Opcode::DotAsync) running_.push_back(op);
    }
    return mapped(ops_.back()->operands);
  }

  void rewrite(const Op& op) override {
    if (op.code != Opcode::For || !is_worthwhile(op)) return copy(op);
    auto body = [&](Value index, Values carried) {
      carried.insert_at(0, index);
      return interleave(op.regions[0], carried);
    };
    map(op.results, builder.loop(mapped(op.operands[0]), mapped(op.operands.from(1)), body, op.attributes));
  }

  int registers_;
  BlockId body_;
  Ops ops_;
  std::set<const Op*> emitted_;
  Ops running_;   ///< Oldest first.
  Ops releases_;  ///< Put off while dots read their rings.
};

}  // namespace

Function interleave_dots(const Function& function, const Target& target, Team team) {
  int dots = 0;
  function.walk([&](const Op& op) { dots += op.code == Opcode::DotAsync; });
  return dots < 3 ? function : DotInterleaver(function, registers_per_thread(function, target, team)).run();
}

}  // namespace tegula::gpu
