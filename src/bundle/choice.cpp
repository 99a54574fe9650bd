#include "bundle/choice.h"

#include <algorithm>

#include "api/devices.h"
#include "cpu/target.h"
#include "nvidia/target.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::bundle {
namespace {

using api::Form;
using frontend::DType;

/// Negative for what will not do; else the higher the better.
using Merit = int64_t;
constexpr Merit unfit = -1;

Merit merit_of(const Build& build, const tegula_device& device) {
  std::string_view target = build.target;
  if (device.is_host()) {
    if (!target.starts_with(cpu_prefix)) return unfit;
    auto* name = std::ranges::find(cpu::target_names, target.substr(cpu_prefix.size()));
    bool runs = name != std::end(cpu::target_names) && cpu::host_target().runs(cpu::target_named(*name));
    return runs ? name - cpu::target_names : unfit;
  }
  const runtime::DeviceProperties& properties = device.device.properties();
  try {
    compiler::Target code = compiler::parse_target(target);
    if (code.runs_on_host() || code.gfx != properties.gfx || code.card > properties.capability) return unfit;
    if (code.card != properties.capability && nvidia::is_exclusive(build.gpu_codes[0].ptx)) return unfit;
    return Merit{code.capability} * 1000 + code.card;
  } catch (const Error&) {  // Also a target of a later release.
    return unfit;
  }
}

const Build* best_build(const Variant& variant, const tegula_device& device) {
  auto merit = [&](const Build& build) { return merit_of(build, device); };
  auto best = std::ranges::max_element(variant.builds, {}, merit);
  return best == variant.builds.end() || merit(*best) < 0 ? nullptr : &*best;
}

/// Whether a value may be passed as another type. An integer's range is checked at each launch.
bool converts(DType from, DType to) {
  if (from.is_pointer() != to.is_pointer()) return false;
  if (from.is_pointer())
    return from.pointee() == to.pointee() || (to.pointer_depth > 1 && from.base == ir::Scalar::I64);
  if (to.is_float()) return !from.is_bool();
  return from.is_integer() && (to != frontend::int32 || from.bits() <= 32);
}

/// How well a type that a value converts to keeps it, from 0 to 7. An integer that does not fit is refused later.
Merit fidelity_of(DType from, DType to) {
  if (from == to || from.is_pointer()) return 7;
  if (to.is_float()) return log2_of(to.bits() / 8);
  bool holds_all = to.bits() > from.bits() && (to.is_signed() || !from.is_signed());
  return holds_all ? 6 : to.is_signed() == from.is_signed() ? 5 : 4;
}

Merit merit_of(std::span<const Form> assumed, std::span<const Form> given);

Merit merit_of(const Form& assumed, const Form& given) {
  using enum Form::Kind;
  // The type counts for more than all hints, since it can change the result.
  constexpr Merit type_weight = 1 << 20, known_one = 5;
  if (assumed.kind != given.kind && (assumed.kind != Runtime || given.kind != One)) return unfit;
  if (given.divisibility % assumed.divisibility != 0) return unfit;
  Merit merit = log2_of(assumed.divisibility);
  if (assumed.kind == Runtime && !converts(given.dtype, assumed.dtype)) return unfit;
  if (assumed.kind == Runtime || assumed.kind == One) merit += fidelity_of(given.dtype, assumed.dtype) * type_weight;
  switch (assumed.kind) {
    case Runtime: return merit;
    case One: return merit + known_one;
    case Constexpr: return api::same_value(*assumed.constant, *given.constant) ? merit : unfit;
    case Tuple: return merit_of(assumed.items, given.items);
    case Descriptor: break;
  }
  bool same = assumed.dtype == given.dtype && assumed.block_shape == given.block_shape &&
              assumed.pads_with_nan == given.pads_with_nan && assumed.rounds_to_tf32 == given.rounds_to_tf32;
  return same ? merit : unfit;
}

Merit merit_of(std::span<const Form> assumed, std::span<const Form> given) {
  if (assumed.size() != given.size()) return unfit;
  Merit total = 0;
  for (size_t i = 0; i < assumed.size(); ++i) {
    Merit merit = merit_of(assumed[i], given[i]);
    if (merit < 0) return unfit;
    total += merit;
  }
  return total;
}

bool agree(const api::Options& compiled, const api::Options& given) {
  return std::ranges::all_of(launch::number_options(), [&](api::Option option) {
    return !compiled.get(option) || !given.get(option) || compiled.get(option) == given.get(option);
  });
}

[[noreturn]] void refuse_device(const Kernel& kernel, const tegula_device& device) {
  std::vector<std::string_view> targets;
  for (const Variant& variant : kernel.variants)
    for (const Build& build : variant.builds)
      if (std::ranges::count(targets, build.target) == 0) targets.push_back(build.target);
  fail(ErrorKind::Unsupported, "the bundle has ", kernel.name, " for ", join(targets, ", "), ", but ", device.name,
       " needs it built for ", device.is_host() ? concat(cpu_prefix, cpu::host_target().name) : device.target);
}

}  // namespace

Choice choose(const Kernel& kernel, const api::Call& call) {
  std::vector<Form> given = call.read.forms(/*with_finer_alignment=*/true);
  Choice best;
  Merit best_merit = unfit;
  std::string offered;
  for (const Variant& variant : kernel.variants) {
    const Build* build = best_build(variant, call.device);
    if (!build) continue;
    offered += concat("\n  ", api::spell(variant.forms), variant.options.spell());
    Merit merit = agree(variant.options, call.binding.options) ? merit_of(variant.forms, given) : unfit;
    if (merit <= best_merit) continue;
    best = {&variant, build};
    best_merit = merit;
  }
  if (offered.empty()) refuse_device(kernel, call.device);
  if (!best.variant)
    fail(ErrorKind::Argument, "the bundle has no variant of ", kernel.name, " for\n  ", api::spell(given),
         call.binding.options.spell(), "\nIt has", offered);
  return best;
}

}  // namespace tegula::bundle
