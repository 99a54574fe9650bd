#pragma once

#include <llvm-c/Error.h>
#include <llvm-c/TargetMachine.h>

#include <span>
#include <string>
#include <string_view>

#include "support/error.h"

namespace tegula::llvm {

/// Registers the back ends for every `Target`, once.
void initialize_llvm();
/// Copies and frees a message that LLVM allocated.
std::string take_message(char* message);
/// Throws if there is an error.
void check(LLVMErrorRef error, ErrorKind kind, std::string_view context);
/// An object file or its assembly text. `skipped` are optional passes of the code generator, by the names
/// that `llc -opt-disable` takes.
std::string generate(LLVMModuleRef module, LLVMTargetMachineRef machine, LLVMCodeGenFileType kind,
                     std::span<const std::string_view> skipped);

}  // namespace tegula::llvm
