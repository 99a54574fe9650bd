#include "launch/compilation.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "compiler/libraries.h"
#include "ir/search.h"
#include "launch/first_use.h"
#include "launch/muting.h"
#include "passes/passes.h"
#include "runtime/cache.h"
#include "support/error.h"
#include "support/sha256.h"
#include "support/system.h"

namespace tegula::launch {
namespace {

/// Another generation's code, such as that of "sm80", assembled for the device's card if that can run it.
compiler::Target retargeted(const compiler::Target& device, std::string_view architecture) {
  if (architecture.empty() || device.runs_on_host()) return device;
  if (device.is_amd()) {
    if (!architecture.starts_with("gfx"))
      fail(ErrorKind::Argument, "arch must name an AMD chip, such as 'gfx90a', not '", architecture, "'");
    return compiler::parse_target(architecture);
  }
  std::string_view digits = architecture;
  for (std::string_view prefix : {"sm", "_"})
    if (digits.starts_with(prefix)) digits.remove_prefix(prefix.size());
  int capability = 0;
  auto [end, problem] = std::from_chars(digits.begin(), digits.end(), capability);
  if (problem != std::errc() || end != digits.end())
    fail(ErrorKind::Argument, "arch must name an NVIDIA generation, such as 'sm80', not '", architecture, "'");
  constexpr int first_for_one_generation = 90;
  bool runs_on_card = capability < std::min(device.card, first_for_one_generation);
  return compiler::parse_target(concat("sm_", capability, runs_on_card ? concat("@sm_", device.card) : ""));
}

std::shared_ptr<const Compilation> for_parts_of_a_grid(const Compilation& whole) {
  Environment::Scope as_it_stood(&whole.environment);
  auto parts = std::make_shared<Compilation>(whole);
  parts->options.shifts_programs = true;
  parts->key = runtime::cache_key(whole.function, whole.target, parts->options);
  return parts;
}

}  // namespace

frontend::Settings settings_for(const compiler::Target& target, const Options& options) {
  Options all = options.settled();
  frontend::Settings settings{.debug = all.get(Option::Debug) == 1,
                              .backend = target.is_amd()          ? "hip"
                                         : target.capability != 0 ? "cuda"
                                                                  : "cpu",
                              .architecture = target.is_amd() ? target.gfx : target.capability,
                              .is_strict = environment_flag("TEGULA_STRICT"),
                              .num_warps = *all.get(Option::NumWarps)};
  settings.checks_overflow = settings.debug && all.get(Option::SanitizeOverflow) == 1;
  std::string_view precision = environment("TRITON_F32_DEFAULT");
  if (precision.empty()) return settings;
  constexpr std::string_view names[] = {"ieee", "tf32", "tf32x3", "bf16x3", "bf16x6"};
  const std::string_view* name = std::ranges::find(names, precision);
  if (name == std::end(names))
    fail(ErrorKind::Argument, "TRITON_F32_DEFAULT must be ieee, tf32, tf32x3, bf16x3 or bf16x6, not '", precision, "'");
  settings.force_dot_precision = true;
  settings.dot_precision = static_cast<ir::Precision>(name - names);
  return settings;
}

ir::Options back_end_options(const Options& options) {
  Options all = options.settled();
  bool plain_abi = all.get(Option::PlainAbi) == 1;
  gpu::Scale scale;
  if (auto only = all.only_launch) scale = gpu::Gauge().measure({}, only->grid, only->multiprocessors);
  return {.num_warps = *all.get(Option::NumWarps),
          .num_stages = std::max(*all.get(Option::NumStages), 1),
          .max_registers = *all.get(Option::MaxRegisters),
          .waves_per_eu = *all.get(Option::WavesPerEu),
          .matrix_instr_nonkdim = *all.get(Option::MatrixInstruction),
          .fp_fusion = all.get(Option::FpFusion) == 1,
          .guards = !plain_abi,
          .plain_abi = plain_abi,
          .scale = std::bit_cast<uint32_t>(scale)};
}

ir::Options scaled(ir::Options options, gpu::Scale scale) {
  if (scale.is_known()) options.scale = std::bit_cast<uint32_t>(scale);
  return options;
}

ir::Function refined(ir::Function kernel, const Finer& finer) {
  for (size_t slot = 0; slot < std::min(finer.size(), kernel.parameters.size()); ++slot)
    kernel.parameters[slot].divisibility = std::max<int32_t>(kernel.parameters[slot].divisibility, finer[slot]);
  return kernel;
}

Compilation::Compilation(const Lower& lower, const Options& given, const compiler::Target& device, bool checks)
    : target(retargeted(device, given.settled().architecture)),
      options(back_end_options(given)),
      mode(given.mode()),
      function(lower(settings_for(target, given))) {
  target = as_found(target, has_op(function, ir::Opcode::Dot));
  options.checked = checks;
  if (given.only_launch) function = passes::assume_grid(function, given.only_launch->grid);
  passes::mark_polls(function);
  if (!target.runs_on_host()) compiler::attach_libraries(function, given.libraries);
  key = runtime::cache_key(function, target, options);
  if (refines()) compiler::run_passes(function, [&] { gauge = gpu::Gauge(function); });
}

std::string Compilation::key_for(const Occasion& occasion) const {
  if (assumes_nothing(occasion.finer) && !occasion.scale.is_known()) return key;
  return sha256(concat(key, " ", join(occasion.finer, " "), " at ", scaled(options, occasion.scale).scale));
}

compiler::Artifact Compilation::guarded(const Occasion& occasion, const compiler::Screen& screen) const {
  Environment::Scope as_it_stood(&environment);
  return runtime::compile_cached(key_for(occasion), refined(function, occasion.finer), target,
                                 scaled(options, occasion.scale), screen);
}

compiler::Artifact Compilation::general() const {
  Environment::Scope as_it_stood(&environment);
  try {
    return runtime::compile_general_cached(key, function, target, options);
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::OutOfResources) throw;
    fail(error.kind(), error.what(),
         ". That is its general version, which cannot be split. A bundle needs it, and so does a launch whose guards "
         "fail, as they may if an output shares its storage with another array");
  }
}

Variant::Refine refiner_of(const std::shared_ptr<const Compilation>& compilation) {
  if (!compilation->refines()) return nullptr;
  return [=](const Occasion& occasion) { return [=] { return compilation->guarded(occasion); }; };
}

std::shared_ptr<Variant> make_variant(std::shared_ptr<const Compilation> compilation, Slots slots, Occasion occasion,
                                      const void* kernel) {
  TEGULA_ASSERT(slots.size() >= compilation->function.parameters.size());
  for (uint16_t slot : written_roots(compilation->function).parameters) slots[slot].is_written_by_name = true;
  if (!compilation->refines()) occasion = {};
  auto first = std::make_shared<Code>([=] { return compilation->guarded(occasion); });
  Variant::Outline outline{compilation->function.name, std::move(slots), compilation->mode, compilation->key, kernel};
  if (compilation->target.is_gpu() && !compilation->mode.cooperative)
    outline.shift = [=](Slots longer, const Request& part) {
      Occasion its_own = compilation->occasion_of(longer, part);
      return make_variant(for_parts_of_a_grid(*compilation), std::move(longer), std::move(its_own), kernel);
    };
  return std::make_shared<Variant>(std::move(outline), std::move(first), std::move(occasion),
                                   std::make_shared<Code>([=] { return compilation->general(); }),
                                   refiner_of(compilation), compilation);
}

}  // namespace tegula::launch
