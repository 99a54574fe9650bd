#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace tegula::compiler {

inline constexpr int oldest_capability = 80;

enum class Backend : uint8_t { Cpu, Interpreter, Nvidia, Simulator };

/// What a kernel is compiled for. The names are `cpu`, `interpreter`, `sm_90`, `sim:sm_90` and, for one generation's
/// code assembled for a later card, `sm_80@sm_90`.
struct Target {
  Backend backend = Backend::Cpu;
  int capability = 0;  ///< The compute capability whose instructions and limits the code uses, such as 90.
  int card = 0;        ///< The one that it is assembled for.

  bool runs_on_host() const { return backend != Backend::Nvidia; }
  friend bool operator==(const Target&, const Target&) = default;
};

/// Throws an `Error` that lists the known names.
Target parse_target(std::string_view name);
/// Appends the target's name.
void append_text(std::string& out, const Target& target);

}  // namespace tegula::compiler
