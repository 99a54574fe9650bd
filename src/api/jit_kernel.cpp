#include "api/jit_kernel.h"

#include <map>

#include "api/compilation.h"
#include "api/constants.h"
#include "api/devices.h"
#include "api/dispatcher.h"
#include "api/layers.h"
#include "compiler/checks.h"
#include "runtime/target_choice.h"
#include "support/fork.h"

namespace tegula::api {
namespace {

using standalone::KernelDefinition;

std::vector<Parameter> parameters_of(const KernelDefinition& definition) {
  std::vector<Parameter> parameters;
  for (const standalone::KernelParameter& from : definition.parameters)
    parameters.push_back({.name = from.name,
                          .default_value = from.default_value ? constant_of(*from.default_value) : nullptr,
                          .annotation = from.annotation,
                          .is_constexpr = from.is_constexpr,
                          .is_const = from.is_const,
                          .specializes = from.specializes,
                          .specializes_on_alignment = from.specializes_on_alignment,
                          .folds_one = from.folds_one});
  return parameters;
}

/// Compiles its variants as launches ask for them.
class JitKernel : public Dispatcher {
 public:
  explicit JitKernel(KernelDefinition definition)
      : Dispatcher(definition.name, parameters_of(definition)), definition_(std::move(definition)) {}

  const KernelDefinition* definition() const override { return &definition_; }

 private:
  struct Family {
    runtime::Variants policy;
    std::vector<std::shared_ptr<const Variant>> variants;
  };

  std::shared_ptr<const Variant> choose(const Call& call) const override {
    std::unique_lock lock(mutex_);
    Family& family = families_[{call.family_key().begin(), call.family_key().end()}];
    if (std::optional<size_t> found = family.policy.find(call.known)) return family.variants[*found];
    runtime::Assumptions assumed = family.policy.propose(call.known);

    lock.unlock();
    std::shared_ptr<const Variant> variant = compile(call, assumed);
    lock.lock();
    // Another thread may have compiled the same.
    if (std::optional<size_t> found = family.policy.find(call.known)) return family.variants[*found];
    family.policy.add(std::move(assumed), call.known);
    return family.variants.emplace_back(std::move(variant));
  }

  std::shared_ptr<const Variant> compile(const Call& call, const runtime::Assumptions& assumed) const {
    runtime::Device* device = &call.device.device;
    std::vector<Form> forms = call.forms(assumed);
    const Options& options = call.binding.options;
    auto compilation = std::make_shared<Compilation>(definition_, forms, options, runtime::choose_target(*device),
                                                     compiler::checks_requested());
    compiler::Artifact artifact = compilation->guarded();
    Variant::LoadGeneral load_general;
    if (!artifact.recipe.is_plain())
      load_general = [=] { return std::make_unique<runtime::Kernel>(compilation->general(), *device); };
    return std::make_shared<Variant>(std::move(forms), artifact, std::make_unique<runtime::Kernel>(artifact, *device),
                                     std::move(load_general), options.mode(), compilation->key);
  }

  KernelDefinition definition_;
  mutable ForkSafeMutex mutex_;
  mutable std::map<std::vector<uint64_t>, Family> families_;
};

/// A kernel under its decorators, which are evaluated anew for each device because they may ask for the target.
class DecoratedKernel : public Layer {
 public:
  using Layer::Layer;

  void launch(const tegula_launch& launch) const override {
    if (has_layers_ || !static_cast<const Dispatcher&>(*inner).take_shortcut(launch)) outermost(launch).launch(launch);
  }
  Preparation prepare(const tegula_launch& launch) const override { return outermost(launch).prepare(launch); }

 private:
  [[gnu::noinline]] const Kernel& outermost(const tegula_launch& launch) const {
    tegula_device& device = device_of(*this, launch);
    const uint64_t key[] = {address_of(&device)};
    if (const auto* known = by_device_.find(key)) return **known;

    std::vector<standalone::Layer> layers = definition()->layers(settings_for(runtime::choose_target(device.device)));
    if (!layers.empty()) has_layers_ = true;
    std::shared_ptr<const Kernel> kernel = inner;
    for (; !layers.empty(); layers.pop_back()) {
      auto* tuning = std::get_if<standalone::Autotuning>(&layers.back());
      kernel = tuning ? with_autotuning(kernel, std::move(*tuning))
                      : with_heuristic(kernel, std::get<standalone::Heuristic>(std::move(layers.back())));
    }
    return *by_device_.add(key, std::move(kernel));
  }

  mutable std::atomic<bool> has_layers_ = false;  ///< On any device so far.
  mutable LookupTable<std::shared_ptr<const Kernel>> by_device_;
};

}  // namespace

std::shared_ptr<const Kernel> make_kernel(KernelDefinition definition) {
  std::shared_ptr<const Kernel> kernel = std::make_shared<JitKernel>(std::move(definition));
  return kernel->definition()->layers ? std::make_shared<DecoratedKernel>(kernel) : kernel;
}

}  // namespace tegula::api
