#include "nvidia/libdevice.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <map>
#include <memory>
#include <mutex>

#include "nvidia/installation.h"
#include "nvidia/straighten.h"
#include "support/error.h"

namespace tegula::nvidia {
namespace {

constexpr const char* triple = "nvptx64-nvidia-cuda";
constexpr const char* wrapper_name = "tegula_wrapper";

template <typename T>
std::unique_ptr<T, void (*)(T*)> owned(T* pointer, void (*dispose)(T*)) {
  return {pointer, dispose};
}

LLVMTargetMachineRef create_machine() {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  LLVMTargetRef target = nullptr;
  char* message = nullptr;
  if (LLVMGetTargetFromTriple(triple, &target, &message)) fail(ErrorKind::Internal, message);
  // What it prints for the oldest card that we support suits them all.
  return LLVMCreateTargetMachine(target, triple, "sm_80", "+ptx80", LLVMCodeGenLevelDefault, LLVMRelocDefault,
                                 LLVMCodeModelDefault);
}

LLVMModuleRef read_library(LLVMContextRef context, const std::string& path) {
  LLVMMemoryBufferRef bytes = nullptr;
  char* message = nullptr;
  if (LLVMCreateMemoryBufferWithContentsOfFile(path.c_str(), &bytes, &message))
    fail(ErrorKind::Argument, "cannot read the library ", path, ": ", owned(message, LLVMDisposeMessage).get());
  auto buffer = owned(bytes, LLVMDisposeMemoryBuffer);
  LLVMModuleRef module = nullptr;
  if (LLVMParseBitcodeInContext2(context, bytes, &module)) fail(ErrorKind::Argument, path, " is not LLVM bitcode");
  return module;
}

/// Lets everything be inlined and then dropped, and keeps the tables of different callees apart.
void make_private(LLVMModuleRef module, std::string_view callee) {
  auto kind = [](std::string_view name) { return LLVMGetEnumAttributeKindForName(name.data(), name.size()); };
  LLVMAttributeRef always_inline = LLVMCreateEnumAttribute(LLVMGetModuleContext(module), kind("alwaysinline"), 0);
  for (LLVMValueRef function = LLVMGetFirstFunction(module); function; function = LLVMGetNextFunction(function)) {
    if (LLVMIsDeclaration(function)) continue;
    LLVMSetLinkage(function, LLVMInternalLinkage);
    for (std::string_view obstacle : {"noinline", "optnone"})
      LLVMRemoveEnumAttributeAtIndex(function, LLVMAttributeFunctionIndex, kind(obstacle));
    LLVMAddAttributeAtIndex(function, LLVMAttributeFunctionIndex, always_inline);
  }
  int count = 0;
  for (LLVMValueRef global = LLVMGetFirstGlobal(module); global; global = LLVMGetNextGlobal(global)) {
    if (LLVMIsDeclaration(global)) continue;
    std::string name = concat(callee, "_table", count++);
    LLVMSetLinkage(global, LLVMInternalLinkage);
    LLVMSetValueName2(global, name.data(), name.size());
  }
}

int width_of(LLVMTypeRef type, std::string_view callee) {
  switch (LLVMGetTypeKind(type)) {
    case LLVMHalfTypeKind:
    case LLVMBFloatTypeKind: return 16;
    case LLVMFloatTypeKind: return 32;
    case LLVMDoubleTypeKind:
    case LLVMPointerTypeKind: return 64;
    case LLVMIntegerTypeKind:
      if (int width = static_cast<int>(LLVMGetIntTypeWidth(type)); width == 16 || width == 32 || width == 64)
        return width;
      [[fallthrough]];
    default: fail(ErrorKind::Unsupported, callee, " must take and return numbers of 16, 32 or 64 bits");
  }
}

/// Adds a function without parameters that takes the callee's arguments from the registers `$1`, `$2`, ... and leaves
/// its result in `$0`, so that its body can stand anywhere. Returns their widths.
std::vector<int> add_wrapper(LLVMModuleRef module, LLVMValueRef callee, std::string_view name) {
  LLVMContextRef context = LLVMGetModuleContext(module);
  LLVMTypeRef nothing = LLVMVoidTypeInContext(context), signature = LLVMGlobalGetValueType(callee);
  LLVMValueRef wrapper = LLVMAddFunction(module, wrapper_name, LLVMFunctionType(nothing, nullptr, 0, false));
  auto builder = owned(LLVMCreateBuilderInContext(context), LLVMDisposeBuilder);
  LLVMPositionBuilderAtEnd(builder.get(), LLVMAppendBasicBlockInContext(context, wrapper, ""));

  auto move = [&](LLVMTypeRef type, int width, const std::string& operands, LLVMValueRef* source) {
    std::string code = concat("mov.b", width, ' ', operands, ';');
    std::string constraint = concat(source ? "" : "=", width == 16 ? 'h' : width == 32 ? 'r' : 'l');
    LLVMTypeRef form = source ? LLVMFunctionType(nothing, &type, 1, false) : LLVMFunctionType(type, nullptr, 0, false);
    LLVMValueRef assembly = LLVMGetInlineAsm(form, code.data(), code.size(), constraint.data(), constraint.size(), true,
                                             false, LLVMInlineAsmDialectATT, false);
    return LLVMBuildCall2(builder.get(), form, assembly, source, source ? 1 : 0, "");
  };
  std::vector<int> widths{width_of(LLVMGetReturnType(signature), name)};
  std::vector<LLVMValueRef> arguments;
  for (LLVMValueRef parameter = LLVMGetFirstParam(callee); parameter; parameter = LLVMGetNextParam(parameter)) {
    widths.push_back(width_of(LLVMTypeOf(parameter), name));
    arguments.push_back(move(LLVMTypeOf(parameter), widths.back(), concat("$0, $$", arguments.size() + 1), nullptr));
  }
  LLVMValueRef result = LLVMBuildCall2(builder.get(), signature, callee, arguments.data(), arguments.size(), "");
  LLVMSetInstructionCallConv(result, LLVMGetFunctionCallConv(callee));
  move(LLVMTypeOf(result), widths[0], "$$0, $0", &result);
  LLVMBuildRetVoid(builder.get());
  return widths;
}

std::string optimize_and_print(LLVMModuleRef module, bool is_math) {
  static LLVMTargetMachineRef machine = create_machine();
  LLVMSetTarget(module, triple);
  LLVMSetModuleDataLayout(module, owned(LLVMCreateTargetDataLayout(machine), LLVMDisposeTargetData).get());
  auto options = owned(LLVMCreatePassBuilderOptions(), LLVMDisposePassBuilderOptions);
  auto run = [&](const char* passes) {
    if (LLVMErrorRef error = LLVMRunPasses(module, passes, machine, options.get()))
      fail(ErrorKind::Internal, owned(LLVMGetErrorMessage(error), LLVMDisposeErrorMessage).get());
  };
  run("globaldce,default<O2>");
  while (is_math && hoist_special_cases(LLVMGetNamedFunction(module, wrapper_name))) run("simplifycfg");

  LLVMMemoryBufferRef text = nullptr;
  char* message = nullptr;
  if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMAssemblyFile, &message, &text))
    fail(ErrorKind::Internal, owned(message, LLVMDisposeMessage).get());
  auto buffer = owned(text, LLVMDisposeMemoryBuffer);
  return {LLVMGetBufferStart(text), LLVMGetBufferSize(text)};
}

/// Sorts a module's lines into the wrapper's body, whose returns become jumps to its end, and the rest.
void split_module(std::string_view ptx, LibraryFunction& function) {
  bool in_wrapper = false;
  while (!ptx.empty()) {
    std::string_view line = ptx.substr(0, ptx.find('\n'));
    ptx.remove_prefix(std::min(line.size() + 1, ptx.size()));
    line = line.substr(0, line.find("//"));
    line = line.substr(0, line.find_last_not_of(" \t") + 1);
    if (line.empty() || line.starts_with(".version") || line.starts_with(".target") ||
        line.starts_with(".address_size"))
      continue;
    if (line.find(wrapper_name) != std::string_view::npos) {
      in_wrapper = true;
    } else if (!in_wrapper) {
      function.declarations += concat(line, '\n');
    } else if (line == "}") {
      function.code += "$return:\n\t}";
      in_wrapper = false;
    } else {
      function.code += concat(line == "\tret;" ? "\tbra $return;" : line, '\n');
    }
  }
}

LibraryFunction compile(const std::string& name, const std::string& path) {
  auto context = owned(LLVMContextCreate(), LLVMContextDispose);
  // The default handler ends the process.
  LLVMContextSetDiagnosticHandler(context.get(), [](LLVMDiagnosticInfoRef, void*) {}, nullptr);
  auto module = owned(read_library(context.get(), path), LLVMDisposeModule);
  LLVMValueRef callee = LLVMGetNamedFunction(module.get(), name.c_str());
  if (!callee || LLVMIsDeclaration(callee)) fail(ErrorKind::Kernel, path, " has no function named ", name);

  make_private(module.get(), name);
  LibraryFunction function{.widths = add_wrapper(module.get(), callee, name)};
  split_module(optimize_and_print(module.get(), name.starts_with("__nv_")), function);
  return function;
}

}  // namespace

const LibraryFunction& library_function(std::string_view name, std::string_view library) {
  static std::mutex mutex;
  static std::map<std::string, LibraryFunction> compiled;
  std::lock_guard lock(mutex);
  std::string key = concat(name, ' ', library);
  if (auto found = compiled.find(key); found != compiled.end()) return found->second;

  std::string path = library.empty() ? find_libdevice() : std::string(library);
  if (path.empty())
    fail(ErrorKind::Unsupported, name,
         " needs NVIDIA's libdevice: `pip install tegula[cuda]`, or set CUDA_HOME to a CUDA toolkit");
  return compiled.emplace(key, compile(std::string(name), path)).first->second;
}

}  // namespace tegula::nvidia
