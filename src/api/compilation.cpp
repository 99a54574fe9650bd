#include "api/compilation.h"

#include <sched.h>

#include <atomic>
#include <thread>

#include "api/constants.h"
#include "runtime/cache.h"
#include "runtime/settings.h"
#include "standalone/kernel_definition.h"
#include "support/error.h"
#include "support/fork.h"
#include "support/system.h"

namespace tegula::api {
namespace {

std::vector<frontend::Argument> arguments_of(std::span<const Form> forms) {
  std::vector<frontend::Argument> arguments;
  for (const Form& form : forms)
    arguments.push_back(
        {.kind = static_cast<frontend::Argument::Kind>(form.kind),
         .dtype = form.dtype,
         .divisibility = form.divisibility,
         .constant = form.constant ? std::make_shared<frontend::Value>(value_of(*form.constant)) : nullptr,
         .items = arguments_of(form.items),
         .block_shape = form.block_shape,
         .pads_with_nan = form.pads_with_nan,
         .rounds_to_tf32 = form.rounds_to_tf32});
  return arguments;
}

ir::Function lower(const standalone::KernelDefinition& definition, std::span<const Form> forms,
                   const frontend::Settings& settings) {
  DelayFork whole;
  return definition.lower(arguments_of(forms), settings);
}

ir::Options compiler_options(const Options& given, bool checked) {
  ir::Options options;
  options.num_warps = given.get(Option::NumWarps).value_or(options.num_warps);
  options.num_stages = std::max(given.get(Option::NumStages).value_or(options.num_stages), 1);
  options.max_registers = given.get(Option::MaxRegisters).value_or(0);
  options.fp_fusion = given.get(Option::FpFusion).value_or(environment("TRITON_DEFAULT_FP_FUSION") != "0");
  options.waves_per_eu = given.get(Option::WavesPerEu).value_or(0);
  options.matrix_instr_nonkdim = given.get(Option::MatrixInstruction).value_or(0);
  options.plain_abi = given.get(Option::PlainAbi) == 1;
  options.guards = !options.plain_abi;
  options.checked = checked;
  return options;
}

}  // namespace

frontend::Settings settings_for(const compiler::Target& target, const Options& options, bool debug) {
  frontend::Settings settings = runtime::settings_for(target, environment("TRITON_F32_DEFAULT"));
  settings.debug = options.get(Option::Debug).value_or(debug) || environment_flag("TRITON_DEBUG");
  settings.checks_overflow = settings.debug && options.get(Option::SanitizeOverflow) != 0;
  settings.num_warps = options.get(Option::NumWarps).value_or(settings.num_warps);
  return settings;
}

Compilation::Compilation(const standalone::KernelDefinition& definition, std::span<const Form> forms,
                         const Options& given, const compiler::Target& target, bool checked)
    : function(lower(definition, forms, settings_for(target, given, definition.debug))),
      target(target),
      options(compiler_options(given, checked)),
      key(runtime::cache_key(function, target, options)) {}

compiler::Artifact Compilation::guarded() const { return runtime::compile_cached(key, function, target, options); }

compiler::Artifact Compilation::general() const {
  return runtime::compile_general_cached(key, function, target, options);
}

void run_in_parallel(size_t count, const std::function<void(size_t)>& task) {
  std::vector<std::exception_ptr> failures(count);
  std::atomic<size_t> next = 0;
  auto serve = [&] {
    for (size_t index = next++; index < count; index = next++) {
      try {
        task(index);
      } catch (...) {
        failures[index] = std::current_exception();
      }
    }
  };
  cpu_set_t cores;
  size_t threads = sched_getaffinity(0, sizeof cores, &cores) == 0 ? CPU_COUNT(&cores) : 1;
  {
    std::vector<std::jthread> helpers;
    while (helpers.size() + 1 < std::min(threads, count)) helpers.emplace_back(serve);
    serve();
  }
  for (const std::exception_ptr& failure : failures)
    if (failure) std::rethrow_exception(failure);
}

}  // namespace tegula::api
