#pragma once

#include <functional>

#include "compiler/pipeline.h"
#include "launch/variant.h"
#include "support/environment.h"

namespace tegula::launch {

/// What the front end is told of a target and of options. Triton's variables in the environment count.
frontend::Settings settings_for(const compiler::Target& target, const Options& options = {});
/// What the back ends are told.
ir::Options back_end_options(const Options& options);

/// For code that is meant for launches of one scale, if that is known.
ir::Options scaled(ir::Options options, gpu::Scale scale);
/// The kernel, taking that alignment for granted.
ir::Function refined(ir::Function kernel, const Finer& finer);

/// A kernel that the front end has lowered for one key and target, from which any thread can make its codes. They are
/// all made as the environment stood at this moment.
class Compilation {
 public:
  using Lower = std::function<ir::Function(const frontend::Settings&)>;

  /// `checks` asks for checked mode.
  Compilation(const Lower& lower, const Options& given, const compiler::Target& device, bool checks = false);

  /// These two go through the disk cache.
  compiler::Artifact guarded(const Occasion& occasion = {}, const compiler::Screen& screen = nullptr) const;
  compiler::Artifact general() const;
  /// The name of the guarded code's entry there.
  std::string key_for(const Occasion& occasion) const;
  /// Whether its code can gain from knowing the occasion.
  bool refines() const { return !options.plain_abi && target.is_gpu(); }

  /// What a launch's code should be made for.
  Occasion occasion_of(const Slots& slots, const Request& request) const;

  compiler::Target target;  ///< Which the option `arch` may have changed.
  ir::Options options;
  runtime::LaunchMode mode;
  ir::Function function;
  std::string key;
  gpu::Gauge gauge;
  Environment environment;
};

/// How a variant gets the code for another occasion; null if that would gain nothing.
Variant::Refine refiner_of(const std::shared_ptr<const Compilation>& compilation);
/// A variant whose first code, which is yet to compile, is for that occasion.
std::shared_ptr<Variant> make_variant(std::shared_ptr<const Compilation> compilation, Slots slots, Occasion occasion,
                                      const void* kernel);

}  // namespace tegula::launch
