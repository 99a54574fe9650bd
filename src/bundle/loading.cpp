// A bundle's kernels, ready to launch.

#include <map>

#include "api/devices.h"
#include "api/dispatcher.h"
#include "bundle/choice.h"
#include "runtime/host_modules.h"
#include "support/fork.h"
#include "support/sha256.h"

namespace tegula::bundle {
namespace {

/// Without code.
compiler::Artifact outline_of(const Kernel& kernel, const Build& build) {
  compiler::Artifact artifact{.name = kernel.name};
  for (auto [reads, writes] : build.effects) artifact.parameters.push_back({.read = reads, .written = writes});
  return artifact;
}

compiler::Artifact artifact_of(const Kernel& kernel, const Build& build, const GpuCode& code) {
  compiler::Artifact artifact = outline_of(kernel, build);
  artifact.entry = code.entry;
  artifact.target = compiler::parse_target(build.target);
  artifact.code = code.binary;
  artifact.listings.push_back({"ptx", code.ptx});
  if (code.has_asserts) artifact.assert_messages.emplace_back();  // The texts are in the code.
  artifact.recipe = code.recipe;
  artifact.threads = code.threads;
  artifact.shared_bytes = code.shared_bytes;
  return artifact;
}

/// The kernel and its build outlast the code.
std::shared_ptr<launch::Code> code_of(const Kernel& kernel, const Build& build, const GpuCode& code) {
  return std::make_shared<launch::Code>([&] { return artifact_of(kernel, build, code); });
}

std::shared_ptr<launch::Code> code_of(const Kernel& kernel, const Build& build, bool is_general) {
  if (build.is_for_cpu())
    return std::make_shared<launch::Code>(
        [&] { return outline_of(kernel, build); },
        [&] { return runtime::cpu_module(kernel.name, cpu::map_image(build.image)); });
  return code_of(kernel, build, is_general ? build.gpu_codes.back() : build.gpu_codes.front());
}

std::vector<api::Parameter> parameters_of(const Kernel& kernel) {
  std::vector<api::Parameter> parameters = kernel.parameters;
  // Whether to use what is known of a value is for the variants to say.
  for (api::Parameter& parameter : parameters) parameter.folds_one = true;
  return parameters;
}

class BundledKernel : public api::Dispatcher {
 public:
  explicit BundledKernel(bundle::Kernel stored)
      : Dispatcher({stored.name, parameters_of(stored)}, /*chooses_by_finer_alignment=*/true),
        stored_(std::move(stored)) {}

 private:
  std::shared_ptr<const launch::Variant> choose(const api::Call& call) const override {
    auto [variant, build] = bundle::choose(stored_, call);
    runtime::LaunchMode compiled = variant->options.mode(), given = call.binding.options.mode();
    runtime::LaunchMode mode{compiled.cooperative || given.cooperative, compiled.overlapping || given.overlapping};

    std::lock_guard lock(mutex_);
    std::shared_ptr<const launch::Variant>& known = variants_[{build, mode.cooperative, mode.overlapping}];
    if (known) return known;
    std::string code = build->is_for_cpu() ? build->image.bytes : build->gpu_codes[0].binary + build->gpu_codes[0].ptx;
    launch::Variant::Outline outline{name, launch::slots_of(*this, variant->forms), mode, sha256(code), &innermost()};
    for (const RetiledCode& retiled : build->retilings)
      outline.retilings.push_back({retiled.scale, code_of(stored_, *build, retiled.code)});
    return known = std::make_shared<launch::Variant>(std::move(outline), code_of(stored_, *build, false),
                                                     launch::Occasion(), code_of(stored_, *build, true));
  }

  bundle::Kernel stored_;
  mutable ForkSafeMutex mutex_;
  mutable std::map<std::tuple<const Build*, bool, bool>, std::shared_ptr<const launch::Variant>> variants_;
};

class BundleModule : public api::Module {
 public:
  explicit BundleModule(Bundle bundle) {
    for (Kernel& kernel : bundle.kernels) {
      names_.push_back(kernel.name);
      kernels_.push_back(std::make_shared<BundledKernel>(std::move(kernel)));
    }
  }

  std::span<const std::string> kernel_names() const override { return names_; }

  std::shared_ptr<const api::Kernel> kernel(std::string_view name) const override {
    for (const auto& kernel : kernels_)
      if (kernel->name == name) return kernel;
    fail(ErrorKind::Argument, "the bundle has no kernel '", name, "'; it has ", join(names_, ", "));
  }

 private:
  std::vector<std::string> names_;
  std::vector<std::shared_ptr<const api::Kernel>> kernels_;
};

}  // namespace

std::unique_ptr<api::Module> load(Bundle bundle) { return std::make_unique<BundleModule>(std::move(bundle)); }

}  // namespace tegula::bundle
