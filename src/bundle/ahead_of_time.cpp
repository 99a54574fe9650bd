#include "bundle/ahead_of_time.h"

#include <algorithm>
#include <map>

#include "analysis/effects.h"
#include "api/jit_kernel.h"
#include "api/signature.h"
#include "bundle/bundle.h"
#include "compiler/pipeline.h"
#include "compiler/settle.h"
#include "cpu/compile.h"
#include "gpu/program.h"
#include "ir/text.h"
#include "launch/workers.h"
#include "passes/passes.h"
#include "runtime/kernel.h"
#include "standalone/kernel_definition.h"
#include "support/error.h"

namespace tegula::bundle {
namespace {

using namespace api;
using launch::Compilation;
using launch::settings_for;

/// A target, with the instruction set if it is a CPU.
struct NamedTarget {
  explicit NamedTarget(std::string_view name) {
    bool names_set = name.starts_with(cpu_prefix);
    if (!names_set) target = compiler::parse_target(name);
    if (target.backend == compiler::Backend::Cpu)
      processor = names_set ? cpu::target_named(name.substr(cpu_prefix.size())) : cpu::host_target();
  }

  std::string name() const { return processor ? concat(cpu_prefix, processor->name) : concat(target); }

  compiler::Target target;
  std::optional<cpu::Target> processor;
};

const standalone::KernelDefinition& definition_of(const api::Kernel& kernel) {
  if (!kernel.definition())
    fail(ErrorKind::Argument, kernel.name, " comes from a bundle, and cannot be compiled again");
  return *kernel.definition();
}

ir::Function optimized(const Compilation& compilation) {
  ir::Function function;
  compiler::run_passes(compilation.function, [&] {
    function = passes::optimize(compilation.function, [](std::string_view, const ir::Function&) {});
  });
  return function;
}

std::string compile_for_cpu(const Compilation& compilation, const cpu::Target& processor, cpu::Output output) {
  std::string code;
  compiler::run_passes(compilation.function, [&] {
    ir::Function settled = compiler::settle_for_cpu(compilation.function, processor, compilation.options);
    code = cpu::compile(passes::optimize(settled, {}), processor, output);
  });
  return code;
}

/// In a bundle, "cpu" stands for every instruction set of this machine's architecture.
std::vector<NamedTarget> bundle_targets(std::span<const std::string> names) {
  std::vector<NamedTarget> targets;
  auto add = [&](const NamedTarget& target) {
    if (target.target.runs_on_host() && !target.processor)
      fail(ErrorKind::Argument, "a bundle holds machine code, which ", target.name(), " has not");
    if (std::ranges::count(targets, target.name(), &NamedTarget::name) == 0) targets.push_back(target);
  };
  for (const std::string& name : names) {
    if (name != "cpu") add(NamedTarget(name));
    for (std::string_view set : cpu::usual_target_names)
      if (name == "cpu" && cpu::target_named(set).triple == cpu::host_target().triple)
        add(NamedTarget(concat(cpu_prefix, set)));
  }
  return targets;
}

GpuCode gpu_code_of(const compiler::Artifact& artifact) {
  return {.entry = artifact.entry,
          .binary = artifact.code,
          .ptx = std::string(artifact.listing("ptx")),
          .threads = artifact.threads,
          .shared_bytes = artifact.shared_bytes,
          .has_asserts = !artifact.assert_messages.empty(),
          .recipe = artifact.recipe};
}

/// Only a plan is assembled that is re-tiled, and differs from the usual one and from that of the scale before.
std::vector<RetiledCode> retilings_of(const Compilation& compilation, std::string_view usual_plan) {
  struct NothingNew {};
  std::vector<RetiledCode> codes;
  gpu::Plan latest;
  for (gpu::Scale scale : compilation.gauge.landmarks()) {
    bool is_crowded = scale.programs_per_multiprocessor() > 1;
    auto suits = [&](int merged, int pieces) { return (is_crowded ? merged : pieces) > 1; };
    auto screen = [&](const gpu::Program& program) {
      const gpu::Plan& plan = program.plan;
      if (!suits(plan.retiling.merged(), plan.retiling.pieces()) || std::exchange(latest, plan) == plan ||
          concat(plan) == usual_plan)
        throw NothingNew();
    };
    try {
      compiler::Artifact artifact = compiler::compile(compilation.function, compilation.target,
                                                      launch::scaled(compilation.options, scale), screen);
      // A launch must allow only as much merging as the code does.
      for (size_t axis = 0; axis < scale.most_merged.size(); ++axis)
        scale.most_merged[axis] = std::min(scale.most_merged[axis], artifact.recipe.merged[axis]);
      if (suits(std::ranges::max(artifact.recipe.merged), artifact.recipe.pieces))
        codes.push_back({scale, gpu_code_of(artifact)});
    } catch (const NothingNew&) {  // The other codes serve that scale.
    }
  }
  return codes;
}

Build build_for(const NamedTarget& target, const Compilation& compilation) {
  Build build{.target = target.name()};
  if (target.processor) {
    for (const analysis::ParameterEffects& effects : analysis::parameter_effects(optimized(compilation)))
      build.effects.push_back({effects.reads, effects.writes});
    build.image = cpu::link(compile_for_cpu(compilation, *target.processor, cpu::Output::Object));
    return build;
  }
  build.target = concat(compilation.target);
  compiler::Artifact fastest = compilation.guarded();
  for (const compiler::Artifact::Parameter& parameter : fastest.parameters)
    build.effects.push_back({parameter.read, parameter.written});
  build.gpu_codes.push_back(gpu_code_of(fastest));
  if (runtime::has_guards(fastest.recipe)) build.gpu_codes.push_back(gpu_code_of(compilation.general()));
  if (compilation.refines()) build.retilings = retilings_of(compilation, fastest.listing("plan"));
  return build;
}

/// Spells out the defaults too, so that a launch which asks for something else is not given this code.
Options settled_options(Options options, bool debug) {
  Options all = with_default_debug(options, debug).settled();
  for (Option option : {Option::NumWarps, Option::NumStages, Option::FpFusion, Option::Debug})
    if (!options.get(option)) options.set(option, *all.get(option));
  return options;
}

/// A function or another object of a source file can only be a default, so a placeholder does for it.
Constant storable(const Constant& constant) {
  auto is_foreign = [](const auto& self, const tegula_argument& value) -> bool {
    return value.kind == foreign_kind ||
           (value.kind == TEGULA_TUPLE &&
            std::ranges::any_of(items_of(value), [&](auto& item) { return self(self, item); }));
  };
  return constant && is_foreign(is_foreign, *constant) ? own_copy(tegula_string(spell(*constant).c_str())) : constant;
}

/// Whether it fixes a value that a launch passes at run time unless the parameter is constexpr.
bool fixes_number(const Form& form) {
  if (form.kind != Form::Kind::Constexpr) return std::ranges::any_of(form.items, fixes_number);
  tegula_argument_kind kind = form.constant->kind;
  return kind == TEGULA_BOOL || kind == TEGULA_INTEGER || kind == TEGULA_FLOAT || kind == TEGULA_TUPLE;
}

/// A heuristic's result depends on the other arguments, and a bundle cannot work it out.
bool may_be_heuristic(const standalone::KernelDefinition& definition, std::string_view parameter,
                      const compiler::Target& target) {
  try {
    return definition.layers && std::ranges::any_of(definition.layers(settings_for(target)), [&](const auto& layer) {
             auto* heuristic = std::get_if<standalone::Heuristic>(&layer);
             return heuristic && heuristic->name == parameter;
           });
  } catch (const Error&) {  // The decorators need Python, though the kernel does not.
    return true;
  }
}

Parameter stored_parameter(const api::Kernel& kernel, size_t index, std::span<const Variant> variants,
                           const compiler::Target& target) {
  const Parameter& declared = kernel.parameters[index];
  Parameter stored{.name = declared.name, .default_value = storable(declared.default_value)};
  const Constant& first = variants[0].forms[index].constant;
  bool is_uniform = true;
  stored.is_constexpr = true;
  for (const Variant& variant : variants) {
    const Form& form = variant.forms[index];
    stored.is_constexpr &= form.kind == Form::Kind::Constexpr;
    is_uniform &= stored.is_constexpr && same_value(*first, *form.constant);
  }
  for (const Variant& variant : variants)
    if (!stored.is_constexpr && fixes_number(variant.forms[index]))
      fail(ErrorKind::Argument, kernel.name, ": parameter '", stored.name,
           "' is not constexpr, so it needs a type in every signature of a bundle, or a value in every one");
  if (is_uniform && !stored.default_value) stored.default_value = first;
  if (stored.default_value && may_be_heuristic(*kernel.definition(), stored.name, target))
    stored.default_value = nullptr;
  return stored;
}

bool are_one_kernel(const standalone::KernelDefinition& a, const standalone::KernelDefinition& b) {
  return &a == &b || (a.file && a.file == b.file);
}

std::vector<Form> without_hints(std::vector<Form> forms) {
  for (Form& form : forms) {
    if (form.kind == Form::Kind::One) form.kind = Form::Kind::Runtime;
    form.divisibility = 1;
    form.items = without_hints(std::move(form.items));
  }
  return forms;
}

/// Or else an address's alignment could decide which body runs.
void refuse_namesakes(std::span<const VariantRequest> requests, std::span<const Variant> variants) {
  std::map<std::pair<std::string, std::string>, const standalone::KernelDefinition*> owners;
  for (size_t index = 0; index < requests.size(); ++index) {
    const standalone::KernelDefinition* definition = requests[index].kernel->definition();
    std::string types = spell(without_hints(variants[index].forms));
    if (!are_one_kernel(*definition, *owners.try_emplace({definition->name, types}, definition).first->second))
      fail(ErrorKind::Argument, "a bundle cannot hold two different kernels named ", definition->name, " for ", types);
  }
}

}  // namespace

std::string compile_to(tegula_output output, const api::Kernel& kernel, std::string_view signature_text,
                       std::string_view target_name) {
  if (output < TEGULA_OUTPUT_IR || output > TEGULA_OUTPUT_BINARY)
    fail(ErrorKind::Argument, output, " is not a kind of output, such as TEGULA_OUTPUT_IR");
  bool wants_binary = output == TEGULA_OUTPUT_BINARY;
  NamedTarget target(target_name);
  Signature signature = parse_signature(kernel, signature_text);
  if (wants_binary) signature.options.set(Option::PlainAbi, 1);
  Compilation compilation = lower(definition_of(kernel), signature.forms, signature.options, target.target);
  if (output == TEGULA_OUTPUT_IR) return ir::print(compilation.function);
  if (target.processor)
    return compile_for_cpu(compilation, *target.processor, wants_binary ? cpu::Output::Object : cpu::Output::Assembly);
  if (target.target.runs_on_host()) fail(ErrorKind::Argument, target.name(), " has no machine code, only IR");
  compiler::Artifact artifact = compilation.guarded();
  if (!wants_binary) return std::string(artifact.listing(target.target.is_amd() ? "amdgcn" : "ptx"));
  if (artifact.code.empty())
    fail(ErrorKind::Assembler, "a cubin needs NVIDIA's ptxas, which is not under CUDA_HOME or on the PATH");
  return artifact.code;
}

std::string build_bundle(std::span<const VariantRequest> requests, std::span<const std::string> target_names) {
  if (requests.empty() || target_names.empty()) fail(ErrorKind::Argument, "a bundle needs a variant and a target");
  std::vector<NamedTarget> targets = bundle_targets(target_names);
  std::vector<Variant> variants;
  std::vector<Compilation> compilations;
  for (const auto& [kernel, text] : requests) {
    const standalone::KernelDefinition& definition = definition_of(*kernel);
    auto [forms, options] = parse_signature(*kernel, text);
    for (const NamedTarget& target : targets) compilations.push_back(lower(definition, forms, options, target.target));
    for (Form& form : forms) form.constant = storable(form.constant);
    variants.push_back({forms, settled_options(options, definition.debug), {}});
    variants.back().builds.resize(targets.size());
  }
  refuse_namesakes(requests, variants);
  launch::run_in_parallel(compilations.size(), [&](size_t index) {
    size_t target = index % targets.size();
    variants[index / targets.size()].builds[target] = build_for(targets[target], compilations[index]);
  });

  Bundle bundle{.release = TEGULA_VERSION};
  std::vector<const api::Kernel*> origins;
  for (size_t index = 0; index < requests.size(); ++index) {
    const api::Kernel& kernel = *requests[index].kernel;
    size_t place = std::ranges::find(bundle.kernels, kernel.name, &Kernel::name) - bundle.kernels.begin();
    if (place == origins.size()) {
      bundle.kernels.push_back({kernel.name});
      origins.push_back(&kernel);
    }
    if (!std::ranges::equal(kernel.parameters, origins[place]->parameters, {}, &Parameter::name, &Parameter::name))
      fail(ErrorKind::Argument, "a bundle cannot hold two different kernels named ", kernel.name);
    bundle.kernels[place].variants.push_back(std::move(variants[index]));
  }
  for (size_t place = 0; place < origins.size(); ++place) {
    Kernel& kernel = bundle.kernels[place];
    for (size_t index = 0; index < origins[place]->parameters.size(); ++index)
      kernel.parameters.push_back(stored_parameter(*origins[place], index, kernel.variants, targets[0].target));
  }
  check(bundle);
  return encode(std::move(bundle));
}

}  // namespace tegula::bundle
