#include "llvm/modules.h"

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm/IR/LLVMContext.h>
#include <llvm/IR/OptBisect.h>

#include <algorithm>
#include <mutex>

namespace tegula::llvm {
namespace {

/// Keeps some passes from running in a context, for as long as it lives.
class Skipping final : public ::llvm::OptPassGate {
 public:
  Skipping(::llvm::LLVMContext& context, std::span<const std::string_view> passes)
      : context_(context), outer_(context.getOptPassGate()), passes_(passes) {
    context.setOptPassGate(*this);
  }
  Skipping(const Skipping&) = delete;
  Skipping& operator=(const Skipping&) = delete;
  ~Skipping() override { context_.setOptPassGate(outer_); }

  bool isEnabled() const override { return !passes_.empty(); }
  bool shouldRunPass(::llvm::StringRef pass, ::llvm::StringRef) const override {
    return std::ranges::find(passes_, std::string_view(pass)) == passes_.end();
  }

 private:
  ::llvm::LLVMContext& context_;
  ::llvm::OptPassGate& outer_;
  std::span<const std::string_view> passes_;
};

}  // namespace

void initialize_llvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeX86TargetInfo();
    LLVMInitializeX86Target();
    LLVMInitializeX86TargetMC();
    LLVMInitializeX86AsmPrinter();
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
  });
}

std::string take_message(char* message) {
  std::string text = message != nullptr ? message : "";
  LLVMDisposeMessage(message);
  return text;
}

void check(LLVMErrorRef error, ErrorKind kind, std::string_view context) {
  if (error == nullptr) return;
  char* message = LLVMGetErrorMessage(error);
  std::string text = message;
  LLVMDisposeErrorMessage(message);
  fail(kind, context, ": ", text);
}

std::string generate(LLVMModuleRef module, LLVMTargetMachineRef machine, LLVMCodeGenFileType kind,
                     std::span<const std::string_view> skipped) {
  Skipping skipping(*::llvm::unwrap(LLVMGetModuleContext(module)), skipped);
  char* message = nullptr;
  LLVMMemoryBufferRef buffer = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, kind, &message, &buffer))
    fail(ErrorKind::Internal, take_message(message));
  std::string bytes(LLVMGetBufferStart(buffer), LLVMGetBufferSize(buffer));
  LLVMDisposeMemoryBuffer(buffer);
  return bytes;
}

}  // namespace tegula::llvm
