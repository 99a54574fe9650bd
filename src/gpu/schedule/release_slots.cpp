#include "gpu/schedule/passes.h"

#include <algorithm>
#include <map>
#include <set>

#include "gpu/schedule/rings.h"
#include "ir/rewriter.h"

namespace tegula::gpu {
namespace {

using namespace ir;

class SlotReleaser : public Rewriter {
 public:
  explicit SlotReleaser(const Function& function) : Rewriter(function), uses_(count_uses(function)) {
    function.walk([&](const Op& op) {
      if (op.code == Opcode::RingWait && is_between_roles(ring_of(op))) releases_[last_reader(op).id].push_back(&op);
    });
  }

 private:
  const Op& ring_of(const Op& op) const { return *source.definition(op.operands[0]); }

  bool reads_slot(const Op& op, const Op& wait) const {
    bool reads = std::ranges::any_of(op.operands, [&](Value operand) {
      if (source.type(operand).storage != Storage::Shared) return false;
      const Op& origin = shared_origin(source, operand);
      return origin.code == Opcode::RingSlot && origin.operands[0] == wait.operands[0] && origin.block == wait.block;
    });
    for (BlockId region : op.regions)
      for (OpId inner : source.block(region).ops) reads = reads || reads_slot(source.op(inner), wait);
    return reads;
  }

  /// The op of the wait's block after which its slot is no longer read.
  const Op& last_reader(const Op& wait) const {
    const Op* last = &wait;
    bool has_waited = false;
    for (OpId id : source.block(wait.block).ops) {
      const Op& op = source.op(id);
      has_waited |= &op == &wait;
      if (!has_waited) continue;
      if (&op != &wait && op.code == Opcode::RingWait && op.operands[0] == wait.operands[0]) break;
      bool finishes = op.code == Opcode::DotWait && source.definition(op.operands[0]) == last;
      if (finishes || reads_slot(op, wait)) last = &op;
    }
    return *last;
  }

  /// The places of the carried values that the loop's dots accumulate in; none unless all of them only do that.
  std::vector<size_t> accumulators(const Op& loop) const {
    BlockId body = loop.regions[0];
    const Values& yielded = source.terminator(body).operands;
    std::vector<size_t> places;
    bool may_run_on = true;
    std::set<Value> rings;
    source.walk(body, [&](const Op& op) {
      // Running on holds two iterations' slots, and a ring is only sure to have two.
      if (op.code == Opcode::RingWait)
        may_run_on &= op.block == body && ring_of(op).get(Attr::Stages) > 1 && rings.insert(op.operands[0]).second;
      if (op.code != Opcode::DotWait) return;
      const Op& dot = *source.definition(op.operands[0]);
      Value sum = dot.operands[2];
      size_t place = source.position(sum) - 1;
      may_run_on &= op.block == body && !source.definition(sum) && source.block_of(sum) == body &&
                    uses_[sum.index] == 1 && uses_[op.result().index] == 1 && yielded[place] == op.result();
      for (Value operand : {dot.operands[0], dot.operands[1]})
        may_run_on &= source.type(operand).storage == Storage::Shared && shared_owner(source, operand).block != body;
      places.push_back(place);
    });
    return may_run_on ? places : std::vector<size_t>();
  }

  void wait_for_dots(Values& carried, const std::vector<size_t>& places, size_t still_running) {
    Op wait{.code = Opcode::DotWait, .attributes = {{Attr::Count, still_running}}};
    for (size_t place : places) wait.operands.push_back(carried[place]);
    Values finished = builder.create(wait, builder.types_of(wait.operands));
    for (size_t i = 0; i < places.size(); ++i) carried[places[i]] = finished[i];
  }

  void keep_dots_running(const Op& loop, const std::vector<size_t>& places) {
    std::vector<const Op*> waits;
    std::vector<const Op*> refill;
    for (OpId id : source.block(loop.regions[0]).ops) {
      const Op& op = source.op(id);
      if (op.code == Opcode::RingWait && is_between_roles(ring_of(op))) waits.push_back(&op);
      if (op.code == Opcode::CopyTile || op.code == Opcode::RingCommit) refill.push_back(&op);
      if (op.code == Opcode::CopyTile || op.code == Opcode::RingCommit || op.code == Opcode::DotWait)
        postponed_.insert(id);
      releases_.erase(id);
    }
    // After the loop's own values come the slots of the iteration before, or -1.
    size_t own = loop.results.size();
    auto release_previous = [&](const Values& carried) {
      for (size_t i = 0; i < waits.size(); ++i) {
        Value slot = carried[own + i];
        builder.emit(Opcode::RingRelease,
                     {mapped(waits[i]->operands[0]), slot, builder.compare(Compare::Ge, slot, builder.i32(0))});
      }
    };
    Values initial = mapped(loop.operands.from(1));
    initial.resize(own + waits.size(), builder.i32(-1));
    Values results = builder.loop(mapped(loop.operands[0]), initial, [&](Value index, const Values& carried) {
      Values arguments{index};
      arguments.append({carried.data(), own});
      Values next = inline_block(loop.regions[0], arguments);
      wait_for_dots(next, places, places.size());
      release_previous(carried);
      if (!refill.empty())
        builder.emit(Opcode::RingAcquire, {mapped(refill.back()->operands[0]), builder.i32(0), builder.i32(0)});
      for (const Op* op : refill) {
        builder.location = op->location;
        copy(*op);
      }
      for (const Op* wait : waits) next.push_back(mapped(wait->operands[1]));
      return next;
    });
    wait_for_dots(results, places, 0);
    release_previous(results);
    map(loop.results, {results.data(), own});
  }

  void rewrite(const Op& op) override {
    if (postponed_.contains(op.id)) return map(op.results, mapped({op.operands.data(), op.results.size()}));
    std::vector<size_t> places = op.code == Opcode::For ? accumulators(op) : std::vector<size_t>();
    places.empty() ? copy(op) : keep_dots_running(op, places);
    if (auto due = releases_.find(op.id); due != releases_.end())
      for (const Op* wait : due->second)
        builder.emit(Opcode::RingRelease,
                     {mapped(wait->operands[0]), mapped(wait->operands[1]), builder.boolean(true)});
  }

  std::vector<uint32_t> uses_;
  /// By op: the waits whose slots are free after it.
  std::map<OpId, std::vector<const Op*>> releases_;
  std::set<OpId> postponed_;
};

}  // namespace

Function release_slots(const Function& function) { return SlotReleaser(function).run(); }

}  // namespace tegula::gpu
