#pragma once

#include <string>

#include "cpu/target.h"
#include "ir/function.h"

namespace tegula::cpu {

/// What `compile` gives back.
enum class Output : uint8_t {
  Object,    ///< The bytes of an ELF object that describes itself; see executable.h.
  Assembly,  ///< The same code as text, to read.
  LlvmIr,
};

/// Compiles tile IR, optimised or not. The code assumes nothing about its arguments beyond their stated divisibility,
/// so it needs no guards. Any number of threads may compile at once.
std::string compile(const ir::Function& function, const Target& target, Output output = Output::Object);

}  // namespace tegula::cpu
