#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include "frontend/frontend.h"
#include "frontend/value.h"

// What a dispatcher needs of a kernel, wherever it was written. The functions here may be called from any thread, keep
// alive what they need, and throw `Error`.
namespace tegula::standalone {

using NamedValues = std::vector<std::pair<std::string, frontend::Value>>;

struct KernelParameter {
  std::string name;
  bool is_constexpr = false;
  bool is_const = false;  ///< Annotated `tl.const`: a pointer that the kernel may not store through.
  bool specializes = true;
  bool specializes_on_alignment = true;
  std::optional<frontend::DType> annotation;
  std::optional<frontend::Value> default_value;
  /// Whether an annotated integer that is 1 becomes a constant, as one without an annotation does.
  bool folds_one = false;
};

/// One layer of `@autotune`.
struct Autotuning {
  /// Each holds constants, then `num_warps`, `num_ctas`, `num_stages` and, if it is set, `maxnreg`. Never empty.
  std::vector<NamedValues> configs;
  std::vector<std::string> key;
  std::vector<std::string> reset_to_zero;
  std::vector<std::string> restore_value;
  /// The configurations to try for a launch's arguments, at least one. Call it once for each key, even if there is only
  /// one configuration. If it is null, all are tried.
  std::function<std::vector<NamedValues>(const NamedValues& arguments)> prune;
  /// `perf_model`, called with these as keywords; empty if there is none. Minus infinity says that only Python could
  /// tell, and such a configuration is to be timed whatever `top_k` is.
  std::function<double(const NamedValues& arguments_and_config)> estimate;
  std::variant<int64_t, double> top_k = 1.0;  ///< A count, or a fraction of all configurations.
};

/// One entry of `@heuristics`.
struct Heuristic {
  /// Gives one of the launch's arguments, or what an outer layer chose, by name.
  using Lookup = std::function<std::optional<frontend::Value>(std::string_view name)>;

  std::string name;
  /// Takes microseconds. The result depends on nothing but what it looks up, so it can be remembered.
  std::function<frontend::Value(const Lookup&)> compute;
};

using Layer = std::variant<Autotuning, Heuristic>;

struct KernelDefinition {
  std::string name;
  const void* file = nullptr;  ///< If it is from one, then definitions with the same name are the same kernel.
  std::vector<KernelParameter> parameters;
  bool debug = false;  ///< From `@jit(debug=True)`: the default of the option.
  /// Takes an argument for each parameter.
  std::function<ir::Function(std::span<const frontend::Argument>, const frontend::Settings&)> lower;
  /// The decorators, outermost first. They may ask for the target, so they depend on the settings' `backend` and
  /// `architecture`. Null if there are none.
  std::function<std::vector<Layer>(const frontend::Settings&)> layers;
};

/// An array argument as `prune` and `compute` see it: it has `dtype`, `element_size()` and `data_ptr()`.
frontend::Value array_value(frontend::DType element, uint64_t address);

}  // namespace tegula::standalone
