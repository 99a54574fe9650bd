#include "compiler/checks.h"

#include <algorithm>
#include <bit>

#include "analysis/effects.h"
#include "compiler/pipeline.h"
#include "compiler/settle.h"
#include "cpu/compile.h"
#include "passes/checks/accesses.h"
#include "passes/checks/promises.h"
#include "passes/checks/steps.h"
#include "passes/passes.h"
#include "support/system.h"

namespace tegula::compiler {
namespace {

using passes::CheckStyle;

/// The guards under which the kernel changes nothing that its rehearsal reads. Nothing if none can ensure that.
std::optional<std::vector<ir::DisjointGuard>> guards_for(const ir::Function& rehearsal, const Artifact& kernel) {
  std::vector<analysis::ParameterEffects> effects = analysis::parameter_effects(rehearsal);
  std::vector<ir::DisjointGuard> guards;
  if (std::ranges::none_of(kernel.parameters, &Artifact::Parameter::is_pointer)) return std::nullopt;
  for (uint16_t read = 0; read < kernel.parameters.size(); ++read) {
    for (uint16_t written = 0; effects[read].reads && written < kernel.parameters.size(); ++written) {
      if (!kernel.parameters[written].written) continue;
      if (read == written) return std::nullopt;
      guards.push_back({read, written});
    }
  }
  return guards;
}

/// On the CPU, checks must have no say in which way a sum runs.
ir::Function with_fixed_sums(const ir::Function& kernel, const Target& target) {
  return target.backend == Backend::Cpu ? cpu::settle_folds(kernel, cpu::host_target()) : kernel;
}

/// `promising` is the kernel, with or without checks of its promises.
void add_checks_to(const ir::Function& promising, const ir::Function& kernel, ir::Options options, bool seeks_races,
                   Artifact& artifact) {
  Artifact::Checks& checks = artifact.checks;
  // Optimising first turns carried pointers into functions of the index, which scalar code can bound.
  ir::Function prepared = passes::sum_steps(passes::optimize(promising, {}));
  size_t promises = checks.sites.size();
  auto check = [&](CheckStyle style) {
    checks.sites.resize(promises);
    return passes::check_accesses(prepared, kernel.parameters.size(), style, checks.sites);
  };

  bool is_independent = !analysis::communicates(kernel);
  bool is_for_gpu = artifact.target.is_gpu();
  checks.finds_races = seeks_races && is_independent && !is_for_gpu;
  ir::Function checked;
  if (is_independent && is_for_gpu) {
    checked = check(CheckStyle::Rehearsal);
    std::optional<std::vector<ir::DisjointGuard>> guards = guards_for(checked, artifact);
    checks.is_rehearsal = guards && (guards->empty() || options.guards);
    std::vector<ir::DisjointGuard>& all = artifact.recipe.disjoint_guards;
    if (checks.is_rehearsal) all.insert(all.end(), guards->begin(), guards->end());
  }
  if (!checks.is_rehearsal) checked = check(checks.finds_races ? CheckStyle::Racing : CheckStyle::Guarded);
  if (checks.is_rehearsal) options.num_warps = std::min(options.num_warps, warps_for_addresses(checked));
  options.checked = options.guards = false;
  checks.artifact = serialize(compile_settled(checked, artifact.target, options));
}

}  // namespace

int warps_for_addresses(const ir::Function& function) {
  constexpr int64_t elements_per_warp = 256;
  int64_t most = elements_per_warp;
  function.walk([&](const ir::Op& op) {
    for (ir::Value result : op.results) most = std::max(most, function.type(result).elements());
  });
  return static_cast<int>(std::bit_floor<uint64_t>(most / elements_per_warp));
}

bool checks_requested() { return environment_flag("TEGULA_CHECK"); }

void add_checks(const ir::Function& kernel, ir::Options options, Artifact& artifact) {
  ir::Function promising = passes::check_promises(with_fixed_sums(kernel, artifact.target), artifact.checks.sites);
  add_checks_to(promising, kernel, options, true, artifact);
}

Artifact compile_bounds_checks(const ir::Function& kernel, const Target& target, ir::Options options) {
  Artifact artifact{.name = kernel.name, .target = target};
  options.guards = true;
  options.plain_abi = false;
  run_passes(kernel, [&] {
    Settled settled = settle(kernel, target, options);
    summarize(kernel, artifact);
    add_checks_to(with_fixed_sums(settled.kernel, target), settled.kernel, settled.options, false, artifact);
  });
  return artifact;
}

}  // namespace tegula::compiler
