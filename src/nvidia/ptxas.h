#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tegula::nvidia {

/// NVIDIA's assembler, which is a separate program.
struct Ptxas {
  std::vector<std::string> paths;  ///< Of every one that is installed, in order of preference.
  /// Differs between any two installed files, for cache keys. Found without running the program.
  std::string identity;
  bool is_chosen = false;  ///< By the user, so that nothing else may stand in.
};

/// Looks at TEGULA_PTXAS, NVIDIA's Python packages, a CUDA toolkit and the PATH, in that order. Throws if the variable
/// names no program; set to nothing, it means "there is none".
std::optional<Ptxas> find_ptxas();

/// Names a `site-packages` folder that may hold NVIDIA's packages of ptxas and libdevice. The one that this library is
/// installed in is always searched.
void add_package_folder(std::string folder);

struct Assembly {
  std::string cubin;
  int registers = 0;    ///< Per thread.
  int spill_bytes = 0;  ///< Stored to the stack for lack of registers, per thread.
  /// The C75xx lines of the log: each says that ptxas undid some of the schedule, such as by serialising wgmmas.
  std::vector<std::string> performance_notes;
  std::string log;
};

/// Assembles a whole module with the first program that is new enough for it. If none is, there is no cubin, and the
/// driver must assemble. Throws an `Assembler` error that holds the log. Several threads may call it at once.
Assembly assemble(const Ptxas& ptxas, std::string_view ptx, int capability);

}  // namespace tegula::nvidia
