#include "gpu/dots/passes.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>

#include "analysis/combiners.h"
#include "gpu/dots/instructions.h"
#include "gpu/memory/scratch.h"
#include "gpu/memory/shared_layout.h"
#include "gpu/schedule/rings.h"
#include "ir/rewriter.h"

namespace tegula::gpu {
namespace {

using namespace ir;

/// Fewer iterations do not repay the peeled one.
constexpr int64_t least_iterations = 4;
/// What tiles may take of a thread's registers; addresses and temporaries need the rest.
constexpr int64_t most_tile_registers = 184;

using Ops = std::vector<const Op*>;

/// A loop's body, cut into the pieces that the new order interleaves.
struct Split {
  Ops head;         ///< Up to the start of the first dot.
  Ops middle;       ///< From the wait for it on.
  Ops late;         ///< The last steps to the tail's factors, whose registers are free only once the tail is done.
  Ops tail;         ///< Up to the start of the last dot.
  Ops tail_end;     ///< From the wait for it on.
  size_t sum = 0;   ///< The place of the carried value that the tail accumulates in.
  Values crossing;  ///< What the tail needs of the rest of its iteration.
};

class Splitter {
 public:
  Splitter(const Function& function, const Op& loop) : function_(function), body_(loop.regions[0]) {
    for (OpId id : function.block(body_).ops) ops_.push_back(&function.op(id));
    for (const Op* op : ops_)
      if (op->code == Opcode::DotWait) waits_.push_back(op);
  }

  std::optional<Split> run() {
    if (waits_.size() < 2 || !std::ranges::all_of(ops_, [&](const Op* op) { return may_be_reordered(*op); }))
      return std::nullopt;
    const Values& yielded = ops_.back()->operands;
    size_t sum = std::ranges::find(yielded, waits_.back()->result()) - yielded.begin();
    if (sum == yielded.size() || users(yielded[sum]).size() != 1 || !find_tail(sum)) return std::nullopt;

    if (releases_tail_slot_early()) return std::nullopt;

    Split split{.sum = sum};
    for (const Op* op : ops_) {
      if (!tail_.contains(op)) continue;
      (op == waits_.back() || !split.tail_end.empty() ? split.tail_end : split.tail).push_back(op);
      for (Value operand : op->operands) {
        if (function_.block_of(operand) != body_ || operand == carried(sum) ||
            tail_.contains(function_.definition(operand)))
          continue;
        if (function_.type(operand).storage == Storage::Shared) return std::nullopt;
        if (std::ranges::count(split.crossing, operand) == 0) split.crossing.push_back(operand);
      }
    }
    for (const Op* op : ops_) {
      if (tail_.contains(op) || op->code == Opcode::Yield) continue;
      bool has_waited = op == waits_[0] || !split.middle.empty();
      bool is_late = may_make_factor(*op) && serves_only_tail(*op);
      (is_late ? split.late : has_waited ? split.middle : split.head).push_back(op);
    }
    return split;
  }

 private:
  Value carried(size_t place) const { return function_.block(body_).arguments[place + 1]; }

  /// A dot that is put off must find its shared operands unchanged, and only rings between roles promise that.
  bool may_be_reordered(const Op& op) const {
    if (op.code == Opcode::RingWait) {
      const Op& ring = *function_.definition(op.operands[0]);
      return is_between_roles(ring) && ring.get(Attr::Stages) > 1;
    }
    if (op.code == Opcode::DotWait) return function_.definition(op.operands[0], Opcode::DotAsync) != nullptr;
    return op.code != Opcode::ToShared && analysis::needs_only_operands(function_, op);
  }

  Ops users(Value value) const {
    Ops found;
    for (const Op* op : ops_)
      for (Value operand : op->operands)
        if (operand == value) found.push_back(op);
    return found;
  }

  bool may_make_factor(const Op& op) const {
    if (op.code != Opcode::ConvertLayout && !has_trait(op.code, Elementwise)) return false;
    Scalar element = function_.type(op.result()).element;
    return op.code == Opcode::FCast || (is_float(element) && bit_width(element) < 32);
  }

  bool serves_only_tail(const Op& op) const {
    return std::ranges::all_of(users(op.result()), [&](const Op* user) { return tail_.contains(user); });
  }

  bool find_tail(size_t sum) {
    const Op* dot = function_.definition(waits_.back()->operands[0]);
    tail_ = {dot, waits_.back()};
    auto is_in_tail = [&](Value value) { return value == carried(sum) || tail_.contains(function_.definition(value)); };
    for (const Op* op : ops_) {
      if (op == dot || op == waits_.back() || std::ranges::none_of(op->operands, is_in_tail)) continue;
      if (op->code == Opcode::Yield) {
        if (std::ranges::count_if(op->operands, is_in_tail) != 1) return false;
      } else if (has_trait(op->code, Elementwise)) {
        tail_.insert(op);
      } else {
        return false;
      }
    }
    for (auto after = std::ranges::find(ops_, waits_.back()) + 1; (*after)->code == Opcode::RingRelease; ++after)
      tail_.insert(*after);

    // What costs nothing to repeat goes along, so that as little as possible lives from one iteration to the next.
    for (const Op* op : std::views::reverse(ops_)) {
      bool is_free = op->code == Opcode::Splat || op->code == Opcode::Broadcast || op->code == Opcode::Transpose ||
                     op->code == Opcode::RingSlot ||
                     (op->code == Opcode::ConvertLayout && renames_registers(function_, *op));
      if (is_free && serves_only_tail(*op)) tail_.insert(op);
      auto is_read_early = [&](const Op* slot) {
        return slot->code == Opcode::RingSlot && slot->operands[0] == op->operands[0] && !tail_.contains(slot);
      };
      if (op->code == Opcode::RingWait && std::ranges::none_of(ops_, is_read_early)) tail_.insert(op);
    }
    return true;
  }

  /// Something after the last dot may read the same slot, and then frees it before the tail has run.
  bool releases_tail_slot_early() const {
    return std::ranges::any_of(ops_, [&](const Op* release) {
      return release->code == Opcode::RingRelease && !tail_.contains(release) &&
             std::ranges::any_of(tail_, [&](const Op* slot) {
               return slot->code == Opcode::RingSlot && slot->operands[0] == release->operands[0];
             });
    });
  }

  const Function& function_;
  BlockId body_;
  Ops ops_;
  Ops waits_;
  std::set<const Op*> tail_;
};

class DotOverlapper : public Rewriter {
 public:
  DotOverlapper(const Function& function, Team team) : Rewriter(function), team_(team) {}

 private:
  int64_t registers_of(std::span<const Value> values) const {
    int64_t bytes = 0;
    for (Value value : values)
      if (const Type& type = source.type(value); type.is_tile())
        bytes += int64_t{register_count(source.layout_of(type))} * stored_bytes(type);
    return bytes / 4;
  }

  bool is_worthwhile(const Op& loop, const Split& split) const {
    int64_t registers = registers_of(loop.results) + registers_of(split.crossing);
    for (const Op* op : split.middle)
      if (op->code == Opcode::DotWait) registers += registers_of(op->results);
    return registers <= most_tile_registers &&
           constant_integer(source, loop.operands[0]).value_or(least_iterations) >= least_iterations;
  }

  void copy_all(const Ops& ops, size_t from = 0) {
    for (const Op* op : std::span(ops).subspan(from)) {
      builder.location = op->location;
      copy(*op);
    }
  }

  /// `group` is 1 + the only warp group that does it, or 0 for both.
  void turn(Opcode code, int group = 0) {
    if (team_.warps == 2 * team_.group) builder.emit(code, {}, {{Attr::Id, group}});
  }

  Values overlap(const Op& loop, const Split& split) {
    const Values& arguments = source.block(loop.regions[0]).arguments;
    const Values& yielded = source.terminator(loop.regions[0]).operands;
    size_t own = loop.results.size();
    // The state between iterations is the loop's own, with the sum one iteration behind, and then what crosses.
    auto enter = [&](Value index, const Values& state) {
      map(arguments[0], index);
      map(arguments.from(1), {state.data(), own});
    };
    auto leave = [&](Value sum) {
      map(yielded[split.sum], sum);
      Values state = mapped(yielded);
      state.append(mapped(split.crossing));
      return state;
    };
    auto as_previous_iteration = [&](const Values& state, const Ops& ops) {
      Values current = mapped(split.crossing);
      map(split.crossing, state.from(own));
      map(arguments[split.sum + 1], state[split.sum]);
      copy_all(ops);
      map(split.crossing, current);
    };

    Value count = mapped(loop.operands[0]);
    Values initial = mapped(loop.operands.from(1));
    enter(builder.integer(builder.type(count), 0), initial);
    for (const Ops* ops : {&split.head, &split.middle, &split.late}) copy_all(*ops);

    turn(Opcode::PassTurn, 2);
    Values last = builder.loop(builder.apply_constant(Opcode::Add, count, -1), leave(initial[split.sum]),
                               [&](Value index, const Values& state) {
                                 enter(builder.apply_constant(Opcode::Add, index, 1), state);
                                 copy_all({split.head.begin(), split.head.end() - 1});
                                 turn(Opcode::TakeTurn);
                                 copy_all({split.head.back()});
                                 as_previous_iteration(state, split.tail);
                                 turn(Opcode::PassTurn);
                                 const Op& wait = *split.middle[0];
                                 map(wait.result(), builder.create(Opcode::DotWait, mapped(wait.operands),
                                                                   source.type(wait.result()), {{Attr::Count, 1}}));
                                 copy_all(split.middle, 1);
                                 as_previous_iteration(state, split.tail_end);
                                 copy_all(split.late);
                                 return leave(mapped(yielded[split.sum]));
                               });
    // The second group must not pass a turn in the next loop before the first has taken the last one of this.
    turn(Opcode::TakeTurn, 1);
    turn(Opcode::PassTurn, 1);
    turn(Opcode::TakeTurn, 2);
    as_previous_iteration(last, split.tail);
    as_previous_iteration(last, split.tail_end);
    last[split.sum] = mapped(yielded[split.sum]);
    last.resize(own);
    return last;
  }

  void rewrite(const Op& op) override {
    std::optional<Split> split = op.code == Opcode::For ? Splitter(source, op).run() : std::nullopt;
    if (!split || !is_worthwhile(op, *split)) return copy(op);
    Value count = mapped(op.operands[0]);
    Value runs = builder.compare(Compare::Gt, count, builder.integer(builder.type(count), 0));
    map(op.results,
        builder.branch(runs, [&] { return overlap(op, *split); }, [&] { return mapped(op.operands.from(1)); }));
  }

  Team team_;
};

}  // namespace

Function overlap_dots(const Function& function, Team team) { return DotOverlapper(function, team).run(); }

}  // namespace tegula::gpu
