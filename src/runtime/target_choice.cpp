#include "runtime/target_choice.h"

#include "support/error.h"
#include "support/system.h"

namespace tegula::runtime {
namespace {

std::string_view requested_target() { return environment("TEGULA_TARGET"); }

}  // namespace

compiler::Target choose_target(const Device& device) {
  using compiler::Backend;
  std::string_view requested = requested_target();
  const DeviceProperties& properties = device.properties();
  int card = properties.capability;
  if (properties.architecture.empty()) {
    if (requested.empty()) return {environment_flag("TRITON_INTERPRET") ? Backend::Interpreter : Backend::Cpu};
    compiler::Target target = compiler::parse_target(requested);
    if (!target.runs_on_host())
      fail(ErrorKind::Argument, "TEGULA_TARGET is ", requested, ", but the arrays are in host memory; sim:", requested,
           " simulates that card");
    return target;
  }
  if (!requested.empty()) {
    compiler::Target target = compiler::parse_target(requested);
    if (!target.runs_on_host() && target.gfx != properties.gfx)
      fail(ErrorKind::Argument, "TEGULA_TARGET is ", requested, ", which cannot run on the ", properties.name, " (",
           properties.architecture, ")");
    if (target.backend == Backend::Nvidia) return compiler::parse_target(concat(requested, "@sm_", card));
  }
  if (properties.gfx != 0) return compiler::parse_target(properties.architecture);
  return card >= compiler::oldest_capability ? compiler::Target{Backend::Nvidia, card, card}
                                             : compiler::parse_target(properties.architecture);
}

bool host_target_requested() {
  std::string_view requested = requested_target();
  return requested.empty() ? environment_flag("TRITON_INTERPRET") : compiler::parse_target(requested).runs_on_host();
}

}  // namespace tegula::runtime
