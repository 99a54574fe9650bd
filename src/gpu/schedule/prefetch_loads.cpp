#include "gpu/schedule/passes.h"

#include <algorithm>
#include <ranges>
#include <set>
#include <vector>

#include "gpu/layout/coalescing.h"
#include "gpu/schedule/looking_ahead.h"
#include "ir/search.h"
#include "support/bits.h"

namespace tegula::gpu {
namespace {

using namespace ir;

/// Per thread. Beside a dot's sums there is less room.
constexpr int64_t most_registers = 32;
constexpr int64_t most_registers_beside_dots = 4;
constexpr int64_t most_operand_registers = 80;
constexpr int64_t least_iterations = 3;
/// Limits on a batch of iterations: how many, the registers of their loads, and their ops in a thread.
constexpr int64_t least_batch = 4;
constexpr int64_t most_batch = 8;
constexpr int64_t most_batch_registers = 16;
constexpr int64_t most_batch_ops = 1024;
constexpr int64_t most_ops_in_short_iteration = 96;

class LoadPrefetcher : public LookingAhead {
 public:
  LoadPrefetcher(const Function& function, Team team, Assumptions& assumptions, int stages, int most_stages)
      : LookingAhead(function, assumptions),
        team_(team),
        stages_(stages),
        most_stages_(most_stages),
        facts_(function) {}

  std::string_view obstacle_to(const Op& load) {
    const Op& loop = source.op(source.block(load.block).owner);
    if (is_short(loop)) return "its loop is too short";
    if (!is_foreseeable(load.result(), load.block)) return unforeseeable;
    if (registers_for(load) > most_operand_registers / 2) return "it would take too many registers";
    return "it does not pass through shared memory, or the loop's tiles do not fit there together";
  }

 private:
  bool is_short(const Op& loop) const {
    return constant_integer(source, loop.operands[0]).value_or(least_iterations) < least_iterations;
  }

  /// An element that is loaded alone takes a whole register.
  int64_t registers_for(const Op& load) const {
    const Type& type = source.type(load.result());
    int vector = type.is_tile() ? coalescing_of(source, facts_, load).vector : 1;
    int64_t elements = ceil_div(type.elements(), team_.threads());
    return ceil_div(elements, vector) * ceil_div(std::min<int64_t>(vector, elements) * byte_width(type.element), 4);
  }

  bool holds_dots(BlockId body) const { return has_op(source, Opcode::Dot, body); }

  std::vector<const Op*> choose_loads(const Op& loop) {
    BlockId body = loop.regions[0];
    bool has_dots = holds_dots(body);
    int64_t room = has_dots ? most_registers_beside_dots : most_registers;
    bool is_at_start = true;
    std::vector<const Op*> loads;
    for (OpId id : source.block(body).ops) {
      const Op& op = source.op(id);
      is_at_start &= op.regions.empty() && !has_trait(op.code, Writes);
      // Beside a dot, a tile is spread as the dot has it, over many registers.
      if (op.code != Opcode::Load || (has_dots && source.type(op.result()).is_tile())) continue;
      if (prefetched_.contains(id)) continue;
      if (needs_other_load(op, body)) continue;
      if (registers_for(op) > room || !is_foreseeable(op.result(), body)) {
        // The iteration starts by waiting for memory whatever is done, and the other loads may as well share that wait.
        if (!has_dots && is_at_start) return {};
        continue;
      }
      room -= registers_for(op);
      loads.push_back(&op);
    }
    return loads;
  }

  /// The loads that dots read through shared memory, as they are or converted.
  std::vector<const Op*> choose_operands(const Op& loop) {
    if (std::min(loop.get(Attr::Stages) ? loop.get<int>(Attr::Stages) : stages_, most_stages_) < 2) return {};
    BlockId body = loop.regions[0];
    std::vector<bool> is_stored(source.value_count());
    std::vector<const Op*> loads;
    int64_t room = most_operand_registers;
    for (OpId id : std::views::reverse(source.block(body).ops)) {
      const Op& op = source.op(id);
      bool is_wanted = op.results.size() == 1 && is_stored[op.result().index];
      bool passes_on = has_trait(op.code, Elementwise) || info(op.code).rule == TypeRule::Shaping;
      if (op.code == Opcode::ToShared || (is_wanted && passes_on))
        for (Value operand : op.operands) is_stored[operand.index] = true;
      if (op.code != Opcode::Load || !is_wanted || !source.type(op.result()).is_tile() || registers_for(op) > room ||
          !is_foreseeable(op.result(), body))
        continue;
      room -= registers_for(op);
      loads.insert(loads.begin(), &op);
    }
    return loads;
  }

  /// Frees the registers of the tiles that go straight to shared memory, before the next ones need them.
  void store_operands(BlockId body) {
    for (OpId id : source.block(body).ops) {
      const Op& op = source.op(id);
      const Op* load = op.code == Opcode::ToShared ? source.definition(op.operands[0]) : nullptr;
      if (!load || !prefetched_.contains(load->id)) continue;
      builder.location = op.location;
      prefetched_[id] = builder.create(op.code, {prefetched_[load->id]}, source.type(op.result()), op.attributes);
    }
  }

  /// Loads once what every iteration would load again, as a row of weights, under a guard that no store changes it.
  void hoist_loads(const Op& loop) {
    BlockId body = loop.regions[0];
    int64_t room = most_registers;
    std::set<Value> steady;
    auto is_steady = [&](Value value) { return source.block_of(value) != body || steady.contains(value); };
    for (OpId id : source.block(body).ops) {
      const Op& op = source.op(id);
      if (!op.regions.empty() || !std::ranges::all_of(op.operands, is_steady)) continue;
      if (has_trait(op.code, Pure)) steady.insert(op.results.begin(), op.results.end());
      if (op.code != Opcode::Load || registers_for(op) > room) continue;
      if (!is_foreseeable(op.result(), body)) continue;
      room -= registers_for(op);
      Iteration first = iteration_at(loop, builder.integer(source.type(loop.operands[0]), 0), first_cursors(loop));
      prefetched_[id] = value_in(op.result(), first);
    }
  }

  /// Waiting for that one would hold up the whole iteration.
  bool needs_other_load(const Op& op, BlockId body) {
    auto [entry, is_new] = needs_other_load_.emplace(op.id, false);
    if (!is_new) return entry->second;
    return entry->second = std::ranges::any_of(op.operands, [&](Value operand) {
             const Op* made = source.definition(operand);
             return made && made->block == body && (made->code == Opcode::Load || needs_other_load(*made, body));
           });
  }

  /// How many iterations should load together; 0 unless the loop is short of work between its loads.
  int64_t batch_size(const Op& loop, const std::vector<const Op*>& loads) {
    int64_t count = constant_integer(source, loop.operands[0]).value_or(0);
    int64_t registers = 0;
    int64_t ops = 0;
    for (const Op* load : loads) registers += registers_for(*load);
    for (OpId id : source.block(loop.regions[0]).ops) {
      const Op& op = source.op(id);
      if (!op.regions.empty() || op.code == Opcode::Dot) return 0;
      if (has_trait(op.code, Elementwise)) ops += ceil_div(source.type(op.result()).elements(), team_.threads());
    }
    if (ops > most_ops_in_short_iteration) return 0;
    for (int64_t size = std::min({most_batch, most_batch_registers / registers, count}); size >= least_batch; --size)
      if ((size + count % size) * ops <= most_batch_ops) return first_cursors(loop).empty() ? size : 0;
    return 0;
  }

  void load_in_batches(const Op& loop, const std::vector<const Op*>& loads, int64_t size) {
    auto run_batch = [&](Value first, int64_t iterations, Values carried) {
      std::vector<Iteration> batch;
      for (int64_t i = 0; i < iterations; ++i) {
        batch.push_back(iteration_at(loop, builder.apply_constant(Opcode::Add, first, i), {}));
        batch.back().is_real = builder.boolean(true);
        for (const Op* load : loads) value_in(load->result(), batch.back());
      }
      for (Iteration& iteration : batch) {
        for (const Op* load : loads) prefetched_[load->id] = value_in(load->result(), iteration);
        carried.insert_at(0, value_in(source.block(iteration.body).arguments[0], iteration));
        carried = inline_block(iteration.body, carried);
      }
      return carried;
    };
    Type type = source.type(loop.operands[0]);
    int64_t count = *constant_integer(source, loop.operands[0]);
    auto body = [&](Value index, const Values& carried) {
      return run_batch(builder.apply_constant(Opcode::Mul, index, size), size, carried);
    };
    Values results = builder.loop(builder.integer(type, count / size), mapped(loop.operands.from(1)), body);
    map(loop.results, run_batch(builder.integer(type, count - count % size), count % size, results));
  }

  void prefetch(const Op& loop, const std::vector<const Op*>& loads) {
    // Returns what is loaded, then the cursors of the iteration after.
    auto start_loads = [&](Value index, std::span<const Value> cursors) {
      Iteration iteration = iteration_at(loop, index, cursors);
      Values loaded;
      for (const Op* load : loads) {
        builder.location = load->location;
        loaded.push_back(value_in(load->result(), iteration));
      }
      loaded.append(next_cursors(iteration));
      return loaded;
    };
    Value count = mapped(loop.operands[0]);
    Values initial = start_loads(builder.integer(builder.type(count), 0), first_cursors(loop));
    size_t added = initial.size();
    initial.append(mapped(loop.operands.from(1)));
    auto body = [&](Value index, const Values& carried) {
      for (size_t i = 0; i < loads.size(); ++i) prefetched_[loads[i]->id] = carried[i];
      store_operands(loop.regions[0]);
      Values next = start_loads(builder.apply_constant(Opcode::Add, index, 1), carried.from(loads.size()));
      Values arguments{index};
      arguments.append(carried.from(added));
      next.append(inline_block(loop.regions[0], arguments));
      return next;
    };
    Values results = builder.loop(count, initial, body, loop.attributes);
    map(loop.results, results.from(added));
  }

  void rewrite(const Op& op) override {
    if (auto early = prefetched_.find(op.id); early != prefetched_.end()) return map(op.result(), early->second);
    if (op.code != Opcode::For || has_loop(source, op.regions[0]) || is_short(op)) return copy(op);
    if (!holds_dots(op.regions[0])) hoist_loads(op);
    std::vector<const Op*> loads = choose_loads(op);
    for (const Op* operand : choose_operands(op)) loads.push_back(operand);
    if (loads.empty()) return copy(op);
    int64_t size = batch_size(op, loads);
    size != 0 ? load_in_batches(op, loads, size) : prefetch(op, loads);
  }

  Team team_;
  int stages_;
  int most_stages_;
  analysis::Facts facts_;
  std::map<OpId, bool> needs_other_load_;
  std::map<OpId, Value> prefetched_;
};

}  // namespace

std::string_view why_not_prefetched(const Function& function, const Op& load, Team team, Assumptions assumptions) {
  return LoadPrefetcher(function, team, assumptions, 1, 1).obstacle_to(load);
}

Function prefetch_loads(const Function& function, Team team, Assumptions& assumptions, int stages, int most_stages) {
  bool loads_in_loop =
      any_op(function, [&](const Op& op) { return op.code == Opcode::Load && outermost_loop(function, op); });
  return loads_in_loop ? LoadPrefetcher(function, team, assumptions, stages, most_stages).run() : function;
}

}  // namespace tegula::gpu
