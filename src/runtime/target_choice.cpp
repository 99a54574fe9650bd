#include "runtime/target_choice.h"

#include <pthread.h>

#include <atomic>

#include "support/environment.h"
#include "support/error.h"
#include "support/system.h"

namespace tegula::runtime {
namespace {

struct Wishes {
  std::string_view target;
  bool interprets = false;

  /// Checked mode and strict mode look at a whole kernel, so they need it compiled.
  bool steps() const { return interprets && !environment_flag("TEGULA_CHECK") && !environment_flag("TEGULA_STRICT"); }
};

/// Every launch from Python asks, so one pass over the environment looks for both.
Wishes read_wishes() {
  auto value_of = [](const char* entry, std::string_view start) -> const char* {
    for (char letter : start)
      if (*entry++ != letter) return nullptr;
    return entry;
  };
  Wishes wishes;
  for (char** entry = Environment::entries(); entry && *entry; ++entry) {
    if (**entry != 'T') continue;
    if (const char* target = value_of(*entry, "TEGULA_TARGET=")) wishes.target = target;
    if (value_of(*entry, "TRITON_INTERPRET=")) wishes.interprets = environment_flag("TRITON_INTERPRET");
  }
  return wishes;
}

std::atomic<Device*> latest_gpu;

/// The child of a fork cannot use its parent's.
void remember(Device& gpu) {
  if (latest_gpu.load(std::memory_order_relaxed) == &gpu) return;
  [[maybe_unused]] static int registered = pthread_atfork(nullptr, nullptr, [] { latest_gpu = nullptr; });
  latest_gpu = &gpu;
}

}  // namespace

compiler::Target choose_target(Device& device) {
  bool steps = false;
  return choose_target(device, steps);
}

compiler::Target choose_target(Device& device, bool& steps) {
  using compiler::Backend;
  Wishes wishes = read_wishes();
  auto [requested, interprets] = wishes;
  steps = wishes.steps();
  const DeviceProperties& properties = device.properties();
  int card = properties.capability;
  if (properties.architecture.empty()) {
    if (requested.empty()) return {interprets ? Backend::Interpreter : Backend::Cpu};
    compiler::Target target = compiler::parse_target(requested);
    if (!target.runs_on_host())
      fail(ErrorKind::Argument, "TEGULA_TARGET is ", requested, ", but the arrays are in host memory; sim:", requested,
           " simulates that card");
    return target;
  }
  remember(device);
  if (!requested.empty()) {
    compiler::Target target = compiler::parse_target(requested);
    if (!target.runs_on_host() && target.gfx != properties.gfx)
      fail(ErrorKind::Argument, "TEGULA_TARGET is ", requested, ", which cannot run on the ", properties.name, " (",
           properties.architecture, ")");
    // The card is the one at hand, whichever the request names.
    if (target.backend == Backend::Nvidia)
      return compiler::parse_target(concat(requested.substr(0, requested.find('@')), "@sm_", card));
  }
  if (properties.gfx != 0) return compiler::parse_target(properties.architecture);
  return card >= compiler::oldest_capability ? compiler::Target{Backend::Nvidia, card, card}
                                             : compiler::parse_target(properties.architecture);
}

Device* device_with(const compiler::Target& target) {
  Device* gpu = latest_gpu;
  bool fits = gpu && !target.runs_on_host() && gpu->properties().capability == target.card &&
              gpu->properties().gfx == target.gfx;
  return fits ? gpu : nullptr;
}

bool steps_requested() { return read_wishes().steps(); }

bool host_target_requested() {
  auto [requested, interprets] = read_wishes();
  return requested.empty() ? interprets : compiler::parse_target(requested).runs_on_host();
}

}  // namespace tegula::runtime
