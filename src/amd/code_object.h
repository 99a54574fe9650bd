#pragma once

#include <string>

#include "ir/options.h"

namespace tegula::amd {

inline constexpr const char* triple = "amdgcn-amd-amdhsa";

struct CodeObject {
  std::string bytes;    ///< A linked code object of version 5, whose one kernel has the function's name.
  std::string llvm_ir;  ///< As it was handed to the code generator.
};

/// Compiles a function of the thread level. Its shared memory is dynamic, and its arguments are the function's
/// parameters, each of its type's size (an i1 takes a byte) and aligned to that.
CodeObject build_code_object(const ir::Function& function, int chip, const ir::Options& options);

/// The instructions, with labels, and what the metadata says of registers and memory.
std::string disassemble(std::string_view code_object, int chip);

/// Registers the back end with LLVM, once.
void initialize_llvm();

}  // namespace tegula::amd
