// A block takes as long as its longest chain of dependences or its busiest unit, and a multiprocessor as long as its
// blocks' waiting or its busiest unit over all of them. Neither limit gives way sharply to the other, so times are
// blended, not compared. `bench/corpus.py` holds the constants to a card.

#include "gpu/plan/cost.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "gpu/plan/occupancy.h"

namespace tegula::gpu {
namespace {

// What a multiprocessor gets through in a cycle. These are fitted, so they also make up for what `Demand` miscounts.
constexpr double unit_rates[] = {3.9, 2.5, 0.35, 0.59};
constexpr double matrix_boost = 1.1;
constexpr double rows_copied = 0.59;
constexpr double queued_atomics = 1 / 400.0;
constexpr double bytes_from_cache = 31;
constexpr double bytes_for_one_block = 55;
constexpr double fetched_in_pairs = 0.8;  ///< The share of its operands that each block of a pair still fetches.

// What a warp waits for, in cycles.
constexpr double trip = 820;
constexpr double trip_through_ring = 1200;
constexpr double slot_transfers = 1.4;  ///< How many transfers' time it takes to refill a slot, beyond the trip.
constexpr double barrier = 14;
constexpr double barrier_per_warp = 1.5;
constexpr double between_instructions = 1.6;
constexpr double exposed_latency = 0.85;  ///< The share of a chain's latencies that the warp's other work leaves open.
constexpr double in_lockstep = 0.08;      ///< The share of the block's work that a warp waits behind.

constexpr int registers_of_any_kernel = 9;
constexpr int registers_before_spilling = 4;
constexpr double kept_by_producer = 0.75;  ///< The share of its addresses that it does not compute again.
constexpr double per_spill = 10;
constexpr double bytes_per_spill = 36;  ///< That miss the first cache.
constexpr double passes_per_spill = 1.6;

// Starting and ending, in cycles.
constexpr double launch = 6000;
constexpr double per_instruction_fetched = 0.89;
constexpr double block_start = 420;
constexpr double producer_start = 1700;
constexpr double ticket = 210;
constexpr double between_blocks = 300;
constexpr double between_warps = 4.3;
constexpr double last_wave = 0.35;  ///< The share of a round of blocks that is lost as the grid runs out.

constexpr double sharpness = 2.2;
constexpr double sharpness_in_block = 4.9;

using Cycles = std::array<double, unit_count>;

constexpr std::string_view unit_names[] = {"instruction slots", "integer arithmetic",    "special functions",
                                           "shared memory",     "the matrix units",      "memory bandwidth",
                                           "the copy engine",   "atomics on one address"};

double& at(Cycles& cycles, Unit unit) { return cycles[static_cast<size_t>(unit)]; }

/// A little more than the longest of some times; the sharper, the less.
double blend(double sharpness, std::span<const double> times) {
  double sum = 0;
  for (double time : times) sum += std::pow(time, sharpness);
  return std::pow(sum, 1 / sharpness);
}

class Estimator {
 public:
  Estimator(const Program& program, const Demand& demand, std::optional<Assembled> assembled, const Target& target)
      : program_(program),
        demand_(demand),
        assembled_(assembled),
        target_(target),
        threads_(program.function.warps * target.lanes) {}

  Estimate estimate(double programs) {
    Estimate result = occupy();
    double computing = run(demand_.compute, result.spilled);
    double producing =
        run(demand_.producer,
            assembled_ ? 0 : spilled(kept_by_producer * demand_.producer.registers, program_.producing_registers));
    double issuing = run(demand_.issuer, 0);
    if (assembled_ && assembled_->is_serialised) computing *= 2;
    bool is_persistent = program_.recipe.persistent;
    double start = block_start + (demand_.producer.warps != 0 ? producer_start : 0) + setup_;
    double alone = blend(2 * sharpness_in_block, {{computing, producing, issuing}}) + (is_persistent ? ticket : start);

    double resident = assembled_ ? result.resident_blocks : likely_blocks(result.registers);
    double waiting = alone * (programs > resident ? programs / resident + last_wave * (1 - resident / programs) : 1);
    double starting = is_persistent ? 0 : between_blocks + between_warps * program_.function.warps;
    double busy = programs * blend(2 * sharpness, {{blend(2 * sharpness, total_), starting}});
    result.cycles = blend(sharpness, {{waiting, busy}}) + (is_persistent ? start : 0) + launch +
                    per_instruction_fetched * static_cast<double>(program_.function.op_count());
    result.floor = programs * std::max(at(total_, Unit::Matrix), at(total_, Unit::Memory)) + launch;
    auto* busiest = std::ranges::max_element(total_);
    result.bound = waiting > busy        ? "latency"
                   : starting > *busiest ? "starting blocks"
                                         : unit_names[busiest - total_.data()];
    return result;
  }

 private:
  static int spilled(double needed, int limit) {
    return limit == 0 ? 0 : std::max(static_cast<int>(needed) + registers_before_spilling - limit, 0);
  }

  int register_limit() const {
    if (program_.max_registers != 0) return program_.max_registers;
    return registers_for_blocks(target_, threads_, 1);
  }

  int blocks_at(double registers) const {
    int taken = program_.max_registers != 0 ? register_limit()
                                            : std::min(static_cast<int>(std::ceil(registers)), register_limit());
    return std::max(resident_blocks(target_, {threads_, taken, program_.function.shared_bytes}), 1);
  }

  /// The assembler may take somewhat more or fewer.
  double likely_blocks(int registers) const {
    return (blocks_at(0.92 * registers) + blocks_at(registers) + blocks_at(1.1 * registers)) / 3.0;
  }

  Estimate occupy() const {
    if (auto known = assembled_)
      return {.registers = known->registers, .spilled = known->spilled, .resident_blocks = blocks_at(known->registers)};
    int needed = std::max(demand_.compute.registers, demand_.producer.registers);
    int registers = std::min(needed * 9 / 10 + registers_of_any_kernel, register_limit());
    int own = program_.computing_registers != 0 ? program_.computing_registers : register_limit();
    return {.registers = registers,
            .spilled = spilled(demand_.compute.registers, own),
            .resident_blocks = blocks_at(registers)};
  }

  /// How long a phase takes with the multiprocessor to itself, and how long it holds each unit.
  double run(const Phase& phase, const Role& role, int spilled, Cycles& held) const {
    bool is_producer = &role == &demand_.producer;
    held = phase.work;
    double instructions = at(held, Unit::Issue) / role.warps;
    double spills = std::min<double>(spilled, instructions / 2);
    at(held, Unit::Issue) += 2 * spills * role.warps;
    at(held, Unit::Shared) += passes_per_spill * spills * role.warps;
    double bytes =
        std::exchange(at(held, Unit::Memory), 0) * (is_producer && program_.recipe.cluster > 1 ? fetched_in_pairs : 1);
    for (size_t unit = 0; unit < std::size(unit_rates); ++unit) held[unit] /= unit_rates[unit];
    at(held, Unit::Copies) /= rows_copied;
    at(held, Unit::Queue) /= queued_atomics;
    at(held, Unit::Matrix) /= target_.rates.products * matrix_boost;

    double transfer = bytes / bytes_for_one_block;
    bool has_ring = phase.slots_ahead != 0;
    double chain = phase.trips * trip + phase.barriers * (barrier + barrier_per_warp * role.warps) +
                   phase.cycles * exposed_latency + instructions * between_instructions + spills * per_spill +
                   in_lockstep * std::reduce(held.begin(), held.end()) + (phase.trips != 0 && !has_ring ? transfer : 0);
    double refill = has_ring ? (trip_through_ring + slot_transfers * transfer) / phase.slots_ahead : 0;
    double cycles = blend(sharpness_in_block, {{chain, std::ranges::max(held), refill, transfer}});
    // Other programs load the same operands, so most come from the cache.
    at(held, Unit::Memory) = (bytes + bytes_per_spill * spills * role.warps) /
                             (phase.has_dots || is_producer ? bytes_from_cache : target_.rates.bytes_from_memory);
    return cycles;
  }

  /// What a role takes for one program, apart from what happens before the roles run side by side.
  double run(const Role& role, int spilled) {
    double cycles = 0;
    for (const Phase& phase : role.phases) {
      Cycles held;
      double own = phase.times * run(phase, role, spilled, held);
      bool leads = &role == &demand_.producer && phase.slots_ahead == 0 && !program_.recipe.persistent;
      (phase.is_setup || leads ? setup_ : cycles) += own;
      for (size_t unit = 0; unit < unit_count && !phase.is_setup; ++unit) total_[unit] += phase.times * held[unit];
    }
    return cycles;
  }

  const Program& program_;
  const Demand& demand_;
  std::optional<Assembled> assembled_;
  const Target& target_;
  int threads_;
  Cycles total_{};  ///< For which one program holds each unit.
  double setup_ = 0;
};

}  // namespace

Estimate estimate(const Program& program, const Demand& demand, std::optional<Assembled> assembled,
                  const Target& target, double programs) {
  return Estimator(program, demand, assembled, target).estimate(programs);
}

int blocks_to_plan_for(const Program& program, const Demand& demand, const Target& target, double programs) {
  if (program.max_registers != 0) return 0;
  auto blocks_with = [&](int spare_registers) {
    int registers = std::max({demand.compute.registers, demand.producer.registers, 1}) + spare_registers;
    return resident_blocks(target, {program.function.warps * target.lanes, registers, program.function.shared_bytes});
  };
  auto wanted = static_cast<int>(std::ceil(programs));
  if (wanted == 1 || blocks_with(0) <= 1) return 1;
  return wanted <= std::min(blocks_with(24), 4) ? wanted : 0;
}

}  // namespace tegula::gpu
