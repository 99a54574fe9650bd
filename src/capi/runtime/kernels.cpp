// Kernels and modules, whatever their origin.

#include <algorithm>

#include "api/call.h"
#include "api/errors.h"
#include "api/kernel.h"
#include "launch/stopwatch.h"
#include "launch/workers.h"

namespace tegula::api {
namespace {

double time_launches(const Kernel& kernel, const tegula_launch& launch, int repeats) {
  constexpr double budget_seconds = 0.1, most_repeats = 1000;
  constexpr int fewest_repeats = 3;
  if (repeats < 0) fail(ErrorKind::Argument, "cannot time ", repeats, " launches");
  auto run = [&] { kernel.launch(launch); };
  run();
  launch::await_background();
  Reader reader;
  launch::Stopwatch stopwatch(device_of(kernel, launch).place, address_of(launch.stream), reader);
  std::vector<double> times;
  double each = stopwatch.measure(times, repeats == 0 ? fewest_repeats : repeats, reader, run);
  if (repeats == 0)
    stopwatch.measure(times, static_cast<int>(std::min(budget_seconds / each, most_repeats)), reader, run);
  return launch::quantile_of(times, 0.5);
}

}  // namespace
}  // namespace tegula::api

using namespace tegula::api;

const char* tegula_version() { return TEGULA_VERSION; }

const char* tegula_kernel_name(const tegula_kernel* kernel) { return kernel->kernel->name.c_str(); }

size_t tegula_kernel_parameter_count(const tegula_kernel* kernel) { return kernel->kernel->parameters.size(); }

const char* tegula_kernel_parameter_name(const tegula_kernel* kernel, size_t index) {
  const std::vector<Parameter>& parameters = kernel->kernel->parameters;
  return index < parameters.size() ? parameters[index].name.c_str() : nullptr;
}

tegula_error* tegula_kernel_launch(const tegula_kernel* kernel, const tegula_launch* launch) {
  return guarded([&] { required(kernel, "the kernel")->kernel->launch(*required(launch, "the launch")); });
}

tegula_error* tegula_kernel_prepare(const tegula_kernel* kernel, const tegula_launch* launch) {
  return guarded([&] { required(kernel, "the kernel")->kernel->prepare(*required(launch, "the launch")); });
}

tegula_error* tegula_kernel_time(const tegula_kernel* kernel, const tegula_launch* launch, int32_t repeats,
                                 double* seconds) {
  return guarded([&] {
    required(seconds, "the place for the time");
    *seconds = time_launches(*required(kernel, "the kernel")->kernel, *required(launch, "the launch"), repeats);
  });
}

void tegula_kernel_free(tegula_kernel* kernel) { delete kernel; }

size_t tegula_module_kernel_count(const tegula_module* module) { return module->module->kernel_names().size(); }

const char* tegula_module_kernel_name(const tegula_module* module, size_t index) {
  std::span<const std::string> names = module->module->kernel_names();
  return index < names.size() ? names[index].c_str() : nullptr;
}

tegula_error* tegula_module_kernel(const tegula_module* module, const char* name, tegula_kernel** kernel) {
  return guarded([&] {
    required(kernel, "the place for the kernel");
    *kernel = new tegula_kernel{required(module, "the module")->module->kernel(required(name, "the kernel's name"))};
  });
}

void tegula_module_free(tegula_module* module) { delete module; }
