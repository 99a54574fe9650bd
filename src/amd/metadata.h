#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tegula::amd {

/// What a code object's note tells the runtime about its kernel.
struct Metadata {
  struct Argument {
    int offset = 0;
    int size = 0;
    bool hidden = false;  ///< The runtime supplies it.
  };
  std::vector<Argument> arguments;
  std::string symbol;  ///< Of the kernel's descriptor: its name and ".kd".
  std::string target;  ///< "amdgcn-amd-amdhsa--gfx942"
  int static_shared_bytes = 0;
  int max_threads = 0;
  int lanes = 0;
  int registers = 0;    ///< Per lane, of both kinds.
  int spill_bytes = 0;  ///< All the private memory of a lane.
};

/// Throws `Assembler` if there is no note, or it is damaged.
Metadata read_metadata(std::string_view code_object);

/// The contents of a section, such as ".text"; empty if there is none.
std::string_view find_section(std::string_view code_object, std::string_view name);

}  // namespace tegula::amd
