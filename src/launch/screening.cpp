#include "launch/screening.h"

#include <cmath>

#include "compiler/machine.h"
#include "gpu/plan/cost.h"
#include "launch/compilation.h"

namespace tegula::launch {
namespace {

constexpr double far_behind = 1.6;

struct Hopeless {};

}  // namespace

std::optional<Screening::Entrant> Screening::entrant_for(const Variant& variant, const Request& request,
                                                         const std::string& tiles) {
  const Variant::Refinement* own = variant.find(request);
  if (!own || !own->occasion.scale.is_known() || !compiler::machine_of(variant.compilation->target).rates.are_measured)
    return std::nullopt;
  auto [x, y, z] = request.grid;
  std::optional<int64_t> iterations = variant.gauge()->iterations(variant.words_of(request.operands), request.grid);
  return Entrant{.compilation = variant.compilation,
                 .occasion = own->occasion,
                 .programs = 1.0 * x * y * z / multiprocessors_at(request.place),
                 .iterations = iterations ? static_cast<double>(*iterations) : own->occasion.scale.iterations(),
                 .league = iterations ? "" : tiles};
}

bool Screening::admit(const Entrant& entrant, const Code& code) {
  auto screen = [&](const gpu::Program& program) {
    if (program.needs_pieces) return;  // It cannot win, so it sets no bar.
    gpu::Target machine = compiler::machine_of(entrant.compilation->target);
    double blocks = std::ceil(program.plan.retiling.blocks_for(entrant.programs));
    double cycles =
        gpu::estimate(program, gpu::measure_demand(program, machine, entrant.iterations), {}, machine, blocks).cycles;
    std::lock_guard lock(mutex_);
    double& least = least_cycles_.try_emplace(entrant.league, cycles).first->second;
    least = std::min(least, cycles);
    if (cycles > far_behind * least) throw Hopeless();
  };
  try {
    code.compile_by([&] { return entrant.compilation->guarded(entrant.occasion, screen); });
    return true;
  } catch (const Hopeless&) {
    return false;
  }
}

}  // namespace tegula::launch
