#include "gpu/memory/passes.h"

#include <algorithm>
#include <set>

#include "analysis/dependences.h"
#include "analysis/sweeps.h"
#include "gpu/dots/columns.h"
#include "gpu/layout/shuffles.h"
#include "gpu/memory/scratch.h"
#include "gpu/schedule/rings.h"
#include "ir/rewriter.h"
#include "ir/search.h"

namespace tegula::gpu {
namespace {

using namespace ir;

struct Access {
  bool writes = false;
  const Op* global = nullptr;
  const Op* columns = nullptr;  ///< An op on tensor memory. Without either, it is a range of shared memory.
  int64_t begin = 0;
  int64_t end = 0;
  bool is_from_earlier_iteration = false;

  friend auto operator<=>(const Access&, const Access&) = default;
};

/// The accesses since the last barrier.
using Pending = std::vector<Access>;

void add(Pending& pending, const Access& access) {
  if (std::ranges::find(pending, access) == pending.end()) pending.push_back(access);
}

/// Returns whether any was new.
bool add_all(Pending& pending, const Pending& accesses) {
  size_t before = pending.size();
  std::set<Access> known(pending.begin(), pending.end());
  for (const Access& access : accesses)
    if (known.insert(access).second) pending.push_back(access);
  return pending.size() > before;
}

class BarrierInserter : public Rewriter {
 public:
  BarrierInserter(const Function& function, Team team, Assumptions& assumptions)
      : Rewriter(function),
        team_(team),
        assumptions_(assumptions),
        dependences_(function),
        facts_(function),
        forms_(function, facts_),
        uses_(count_uses(function)),
        needs_barrier_(function.op_count()) {
    function.walk([&](const Op& op) {
      if (op.code == Opcode::DotAsync)
        for (const Access& access : shared_reads(op)) add(dot_reads_, access);
    });
    Pending pending;
    scan(Function::body(), pending);
    advance_barriers(Function::body());
  }

 private:
  Access range_of(const Op& owner, bool writes) const {
    int64_t begin = owner.get(Attr::SharedOffset);
    return {.writes = writes, .begin = begin, .end = begin + reserved_bytes(source, owner, uses_, team_)};
  }

  Pending shared_reads(const Op& op) const {
    Pending reads;
    for (Value operand : op.operands)
      if (source.type(operand).storage == Storage::Shared)
        reads.push_back(range_of(shared_owner(source, operand), false));
    return reads;
  }

  /// Whether each address belongs to one thread, the same in both accesses.
  bool is_thread_private(const Access& earlier, const Op& later) {
    Value pointer = later.operands[0];
    if (source.type(earlier.global->operands[0]) != source.type(pointer)) return false;
    if (!source.type(pointer).is_tile() || copy_bits(layout_of(source, pointer, team_)) != 0) return false;
    if (!earlier.is_from_earlier_iteration && earlier.global->operands[0] == pointer)
      return has_distinct_elements(pointer, std::max(element_bytes(*earlier.global), element_bytes(later)));
    // An asynchronous copy does not keep its place among its thread's accesses.
    return earlier.global->code != Opcode::CopyTile && later.code != Opcode::CopyTile &&
           analysis::meet_in_place(forms_, *earlier.global, later, earlier.is_from_earlier_iteration);
  }

  int element_bytes(const Op& access) const { return byte_width(source.type(access.operands[2]).element); }

  /// Whether a pointer tile steps evenly along each axis, and each step clears all that the shorter ones span.
  bool has_distinct_elements(Value pointer, uint64_t bytes) const {
    const Shape& shape = source.type(pointer).shape;
    std::vector<std::pair<uint64_t, int32_t>> steps;
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      const analysis::AxisFacts& along = facts_.surely_of(pointer).axes[axis];
      if (shape[axis] == 1) continue;
      if (along.run < shape[axis] || !along.step || *along.step < INT32_MIN || *along.step > INT32_MAX) return false;
      steps.emplace_back(std::abs(*along.step), shape[axis]);
    }
    std::ranges::sort(steps);
    for (auto [step, extent] : steps) {
      if (step < bytes) return false;
      bytes += step * (extent - 1);
    }
    return true;
  }

  /// Whether an op is a fence to another, wherever they point. To a load, a relaxed atomic that returns nothing is a
  /// store.
  bool orders(const Op& op, const Op& other) const {
    bool only_writes = op.code == Opcode::Atomic && op.get<Ordering>(Attr::Ordering) == Ordering::Relaxed &&
                       uses_[op.result().index] == 0;
    return analysis::is_fence(op) && !(only_writes && (other.code == Opcode::Load || other.code == Opcode::CopyTile));
  }

  bool conflict(const Access& earlier, const Access& later) {
    if (!earlier.global != !later.global || !earlier.columns != !later.columns) return false;
    if (later.columns) return columns_need_barrier(source, *earlier.columns, *later.columns);
    if (!later.global)
      return (earlier.writes || later.writes) && earlier.begin < later.end && later.begin < earlier.end;
    if (orders(*earlier.global, *later.global) || orders(*later.global, *earlier.global)) return true;
    if ((!earlier.writes && !later.writes) || is_thread_private(earlier, *later.global)) return false;
    return !outermost_loop(source, *later.global) ||
           !assumptions_.assume_disjoint(dependences_.roots(earlier.global->operands[0]),
                                         dependences_.roots(later.global->operands[0]));
  }

  /// Adds the pointer arguments that a term of the recipe rests on.
  void trace(uint16_t place, analysis::Roots& roots) const {
    const Term& term = assumptions_.recipe.terms[place];
    if (term.kind == Term::Kind::Argument) {
      Value argument = source.block(Function::body()).arguments[term.number];
      if (source.type(argument).element == Scalar::Ptr) roots.parameters.push_back(static_cast<uint16_t>(term.number));
    } else if (term.kind != Term::Kind::Constant && term.kind != Term::Kind::GridExtent) {
      trace(term.lhs, roots);
      if (term.kind != Term::Kind::Below) trace(term.rhs, roots);
    }
  }

  /// Whether one warp's box may overwrite what another has yet to load. Guards already keep it apart from other
  /// accesses.
  bool overtakes(const Op& box, const Access& earlier) {
    if (!earlier.global || earlier.global->code != Opcode::Load) return false;
    // An addend often is the output under another name, and a barrier costs less than a guard that fails.
    if (!earlier.is_from_earlier_iteration &&
        source.type(earlier.global->result()).shape == source.type(box.operands[0]).shape)
      return true;
    analysis::Roots stored;
    trace(assumptions_.recipe.tensor_maps[box.get(Attr::Id)].address, stored);
    stored.unknown = stored.parameters.size() != 1;
    return !assumptions_.assume_disjoint(dependences_.roots(earlier.global->operands[0]), stored);
  }

  bool uses_columns(const Op& op) const {
    if (op.code == Opcode::ToColumns) return !op.operands.empty();
    return op.code == Opcode::FromColumns ||
           (source.columns != 0 && (op.code == Opcode::DotAsync || op.code == Opcode::DotWait));
  }

  bool holds_barrier(const Op& op) const {
    bool is_ring_step = op.code == Opcode::RingWait || op.code == Opcode::RingAcquire;
    return op.code == Opcode::Barrier || op.code == Opcode::Meet ||
           (is_ring_step && !is_between_roles(*source.definition(op.operands[0])));
  }

  /// For an op that has shared memory of its own.
  bool waits_for_block(const Op& op) const {
    if (op.code != Opcode::ConvertLayout) return op.code != Opcode::ToShared && op.code != Opcode::Ring;
    return team_.warps == 1 ||
           !stays_in_warps(layout_of(source, op.operands[0], team_), layout_of(source, op.result(), team_));
  }

  /// The barrier that a store needs goes before the arithmetic that precedes it. Warps then wait for one another while
  /// they wait for their loads anyway, and the assembler cannot put off a load until the values before it are used.
  void advance_barriers(BlockId block) {
    const Op* first_quiet = nullptr;
    for (OpId id : source.block(block).ops) {
      const Op& op = source.op(id);
      for (BlockId region : op.regions) advance_barriers(region);
      if (op.code == Opcode::Store && first_quiet && needs_barrier_[id.index]) {
        needs_barrier_[id.index] = false;
        needs_barrier_[first_quiet->id.index] = true;
      }
      bool is_quiet = has_trait(op.code, Pure) && op.code != Opcode::InlineAsm && shared_reads(op).empty() &&
                      reserved_bytes(source, op, uses_, team_) == 0;
      first_quiet = !is_quiet ? nullptr : first_quiet ? first_quiet : &op;
    }
  }

  void scan(const Op& op, Pending& pending) {
    if (op.code == Opcode::TakeTurn && op.get(Attr::Id) == 0) turn_ = &op;
    if (op.code == Opcode::PassTurn) turn_ = nullptr;
    SmallVector<Access> accesses;
    bool is_global = info(op.code).rule == TypeRule::Memory || op.code == Opcode::CopyTile ||
                     (op.code == Opcode::InlineAsm && op.get(Attr::Impure));
    if (is_global) accesses.push_back({.writes = has_trait(op.code, Writes), .global = &op});
    if (uses_columns(op)) accesses.push_back({.columns = &op});
    // A ring orders the copies into it by itself.
    if (op.code != Opcode::CopyTile && op.code != Opcode::CopyBox && op.code != Opcode::Transpose)
      for (Value operand : op.operands)
        if (source.type(operand).storage == Storage::Shared)
          accesses.push_back(range_of(shared_owner(source, operand), false));
    Access own = range_of(op, true);
    if (own.end > own.begin) accesses.push_back(own);

    // The other warp group cannot come to a barrier during this one's turn. A turn only reads, so one before it serves.
    for (const Access& access : accesses)
      if (std::ranges::any_of(pending, [&](const Access& earlier) { return conflict(earlier, access); }))
        needs_barrier_[(turn_ ? turn_ : &op)->id.index] = true;
    // A box store that waits for the one before has a barrier of its own.
    if (op.code == Opcode::BoxStore && !needs_barrier_[op.id.index] && !op.get(Attr::Complete))
      needs_barrier_[op.id.index] =
          std::ranges::any_of(pending, [&](const Access& earlier) { return overtakes(op, earlier); });
    if (needs_barrier_[op.id.index] || holds_barrier(op)) pending.clear();

    // Each warp has its own part of this buffer, and nothing else uses it afterwards.
    if (op.code == Opcode::BoxStore) return;
    if (own.end > own.begin && waits_for_block(op)) {
      pending = {range_of(op, false)};
    } else if (op.code != Opcode::Ring) {
      for (const Access& access : accesses) add(pending, access);
    }
    // Dots that ran on past a barrier were reading until now.
    if (op.code != Opcode::DotWait) return;
    for (Value result : op.operands) {
      const Op* dot = source.definition(result, Opcode::DotAsync);
      bool is_alone = dot && !source.definition(dot->operands[2], Opcode::DotAsync);
      for (const Access& access : is_alone ? shared_reads(*dot) : dot_reads_) add(pending, access);
    }
  }

  /// One barrier before the loop then serves all its iterations.
  bool reads_pending_stack(const Op& loop, const Pending& pending) {
    return any_op(source, loop.regions[0], [&](const Op& read) {
      if (read.code != Opcode::FromStack || source.block_of(read.operands[0]) != loop.block) return false;
      Access stack = shared_reads(read)[0];
      return std::ranges::any_of(pending, [&](const Access& earlier) { return conflict(earlier, stack); });
    });
  }

  void scan(BlockId block, Pending& pending) {
    for (OpId id : source.block(block).ops) {
      const Op& op = source.op(id);
      if (op.code == Opcode::Roles) {
        scan(op.regions[0], pending);
      } else if (op.code == Opcode::If) {
        Pending otherwise = pending;
        scan(op.regions[0], pending);
        scan(op.regions[1], otherwise);
        add_all(pending, otherwise);
      } else if (info(op.code).rule == TypeRule::Loop) {
        if (needs_barrier_[id.index] || reads_pending_stack(op, pending)) {
          needs_barrier_[id.index] = true;
          pending.clear();
        }
        for (int pass = 0; pass < 2; ++pass) {
          Pending inside = pending;
          scan(op.regions[0], inside);
          for (Access& access : inside) access.is_from_earlier_iteration = access.global != nullptr;
          if (!add_all(pending, inside)) break;
        }
      } else {
        scan(op, pending);
      }
    }
  }

  void rewrite(const Op& op) override {
    if (needs_barrier_[op.id.index]) builder.emit(Opcode::Barrier);
    copy(op);
  }

  Team team_;
  Assumptions& assumptions_;
  analysis::Dependences dependences_;
  analysis::Facts facts_;
  analysis::IndexForms forms_;
  std::vector<uint32_t> uses_;
  std::vector<bool> needs_barrier_;
  const Op* turn_ = nullptr;  ///< The `take_turn` whose turn the scan is in.
  Pending dot_reads_;
};

}  // namespace

Function insert_barriers(const Function& function, Team team, Assumptions& assumptions) {
  return BarrierInserter(function, team, assumptions).run();
}

}  // namespace tegula::gpu
