#include "runtime/settings.h"

#include "support/error.h"

namespace tegula::runtime {

frontend::Settings settings_for(const compiler::Target& target, std::string_view forced_precision) {
  frontend::Settings settings{.backend = target.runs_on_host() ? "cpu"
                                         : target.is_amd()     ? "hip"
                                                               : "cuda",
                              .architecture = target.is_amd() ? target.gfx : target.capability};
  if (forced_precision.empty()) return settings;
  if (forced_precision != "ieee" && forced_precision != "tf32" && forced_precision != "tf32x3")
    fail(ErrorKind::Argument, "TRITON_F32_DEFAULT must be ieee, tf32 or tf32x3, not '", forced_precision, "'");
  settings.force_dot_precision = true;
  settings.dot_precision = forced_precision == "ieee"   ? ir::Precision::Ieee
                           : forced_precision == "tf32" ? ir::Precision::Tf32
                                                        : ir::Precision::Tf32x3;
  return settings;
}

}  // namespace tegula::runtime
