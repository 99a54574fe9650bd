#include "cpu/loader.h"

#include <llvm-c/Core.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Orc.h>

#include <cstring>
#include <mutex>
#include <span>
#include <vector>

#include "cpu/host_symbols.h"
#include "cpu/llvm_support.h"
#include "support/fork.h"

namespace tegula::cpu {
namespace {

constexpr std::string_view cannot_load = "cannot load a compiled kernel";

LLVMErrorRef define_host_symbols(LLVMOrcDefinitionGeneratorRef, void*, LLVMOrcLookupStateRef*, LLVMOrcLookupKind,
                                 LLVMOrcJITDylibRef library, LLVMOrcJITDylibLookupFlags, LLVMOrcCLookupSet wanted,
                                 size_t count) {
  std::vector<LLVMOrcCSymbolMapPair> found;
  for (const LLVMOrcCLookupSetElement& symbol : std::span(wanted, count)) {
    void* address = find_symbol(LLVMOrcSymbolStringPoolEntryStr(symbol.Name));
    if (address == nullptr) continue;
    LLVMOrcRetainSymbolStringPoolEntry(symbol.Name);
    found.push_back({symbol.Name, {reinterpret_cast<uintptr_t>(address), {LLVMJITSymbolGenericFlagsExported, 0}}});
  }
  return found.empty() ? nullptr : LLVMOrcJITDylibDefine(library, LLVMOrcAbsoluteSymbols(found.data(), found.size()));
}

/// The process's one ORC session. Each object has a library of its own, since all use the same names.
class Linker {
 public:
  /// Never destroyed, because kernels may be freed while the process exits.
  static Linker& instance() {
    static auto* linker = new Linker;
    return *linker;
  }

  struct Linked {
    LLVMOrcJITDylibRef library;
    LLVMOrcExecutorAddress entry = 0;
    LLVMOrcExecutorAddress description = 0;
    LLVMErrorRef error = nullptr;
  };

  Linked link(std::string_view object) {
    std::scoped_lock lock(mutex_);
    Linked linked{take_library()};
    LLVMMemoryBufferRef copy = LLVMCreateMemoryBufferWithMemoryRangeCopy(object.data(), object.size(), "kernel");
    linked.error = LLVMOrcLLJITAddObjectFile(jit_, linked.library, copy);
    if (linked.error == nullptr) look_up(linked);
    if (linked.error != nullptr) recycle(linked.library);
    check(linked.error, ErrorKind::Device, cannot_load);
    return linked;
  }

  void unlink(LLVMOrcJITDylibRef library) {
    std::scoped_lock lock(mutex_);
    recycle(library);
  }

 private:
  Linker() {
    initialize_llvm();
    check(LLVMOrcCreateLLJIT(&jit_, nullptr), ErrorKind::Device, cannot_load);
    session_ = LLVMOrcLLJITGetExecutionSession(jit_);
    // A failed look-up returns its error too.
    LLVMOrcExecutionSessionSetErrorReporter(
        session_, [](void*, LLVMErrorRef error) { LLVMConsumeError(error); }, nullptr);
  }

  LLVMOrcJITDylibRef take_library() {
    if (spare_.empty()) {
      LLVMOrcJITDylibRef library =
          LLVMOrcExecutionSessionCreateBareJITDylib(session_, concat("kernel", libraries_++).c_str());
      LLVMOrcJITDylibAddGenerator(library,
                                  LLVMOrcCreateCustomCAPIDefinitionGenerator(define_host_symbols, nullptr, nullptr));
      return library;
    }
    LLVMOrcJITDylibRef library = spare_.back();
    spare_.pop_back();
    return library;
  }

  void recycle(LLVMOrcJITDylibRef library) {
    if (LLVMErrorRef error = LLVMOrcJITDylibClear(library)) return LLVMConsumeError(error);
    spare_.push_back(library);
  }

  /// The session has no threads, so the answer comes before this returns.
  void look_up(Linked& linked) {
    LLVMOrcCJITDylibSearchOrderElement order{linked.library, LLVMOrcJITDylibLookupFlagsMatchAllSymbols};
    LLVMOrcCLookupSetElement wanted[] = {
        {LLVMOrcExecutionSessionIntern(session_, abi::entry_symbol), LLVMOrcSymbolLookupFlagsRequiredSymbol},
        {LLVMOrcExecutionSessionIntern(session_, abi::description_symbol), LLVMOrcSymbolLookupFlagsRequiredSymbol}};
    auto receive = [](LLVMErrorRef error, LLVMOrcCSymbolMapPairs symbols, size_t count, void* context) {
      Linked& answer = *static_cast<Linked*>(context);
      answer.error = error;
      for (const LLVMOrcCSymbolMapPair& symbol : std::span(symbols, count)) {
        bool is_entry = std::strcmp(LLVMOrcSymbolStringPoolEntryStr(symbol.Name), abi::entry_symbol) == 0;
        (is_entry ? answer.entry : answer.description) = symbol.Sym.Address;
      }
    };
    LLVMOrcExecutionSessionLookup(session_, LLVMOrcLookupKindStatic, &order, 1, wanted, std::size(wanted), receive,
                                  &linked);
  }

  ForkSafeMutex mutex_;
  LLVMOrcLLJITRef jit_ = nullptr;
  LLVMOrcExecutionSessionRef session_ = nullptr;
  std::vector<LLVMOrcJITDylibRef> spare_;
  size_t libraries_ = 0;
};

class LoadedObject : public Code {
 public:
  explicit LoadedObject(const Linker::Linked& linked) : library_(linked.library) {
    // NOLINTBEGIN(performance-no-int-to-ptr): ORC gives addresses as integers.
    entry = reinterpret_cast<abi::Entry>(linked.entry);
    description = *reinterpret_cast<const abi::Description*>(linked.description);
    // NOLINTEND(performance-no-int-to-ptr)
  }
  ~LoadedObject() override { Linker::instance().unlink(library_); }

 private:
  LLVMOrcJITDylibRef library_;
};

}  // namespace

std::unique_ptr<Code> load_object(std::string_view object) {
  DelayFork whole;
  return std::make_unique<LoadedObject>(Linker::instance().link(object));
}

Executable::Executable(std::string_view object) : Executable(load_object(object)) {}

}  // namespace tegula::cpu
