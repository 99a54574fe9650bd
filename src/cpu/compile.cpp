#include "cpu/compile.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm-c/Transforms/PassBuilder.h>

#include <algorithm>
#include <array>
#include <bit>
#include <memory>
#include <vector>

#include "analysis/effects.h"
#include "cpu/abi.h"
#include "cpu/lower.h"
#include "cpu/prepare/narrow_weights.h"
#include "cpu/prepare/orient.h"
#include "cpu/prepare/widen_sums.h"
#include "llvm/modules.h"
#include "passes/passes.h"
#include "support/error.h"

namespace tegula::cpu {
namespace {

/// The code arrives vectorised and in SSA form, so it needs only tidying and hoisting.
constexpr const char* pipeline = "function(early-cse,adce,simplifycfg,loop-mssa(licm),early-cse)";

/// An estimate that only has to tell tiny launches from the rest.
uint64_t work_of(const ir::Function& function, ir::BlockId block) {
  constexpr uint64_t unknown_trips = 64, plenty = uint64_t{1} << 30, products_per_element = 32;
  uint64_t work = 0;
  for (ir::OpId id : function.block(block).ops) {
    const ir::Op& op = function.op(id);
    if (op.code == ir::Opcode::Dot) {
      work += function.type(op.result()).elements() * function.type(op.operands[0]).shape.back() / products_per_element;
    } else if (info(op.code).rule == ir::TypeRule::Memory) {
      work += function.type(op.operands[0]).elements();
    }
    uint64_t trips = op.code == ir::Opcode::While ? unknown_trips : 1;
    if (op.code == ir::Opcode::For)
      trips = std::clamp<int64_t>(constant_integer(function, op.operands[0]).value_or(unknown_trips), 0, plenty);
    for (ir::BlockId region : op.regions) work += trips * work_of(function, region);
    work = std::min(work + 1, plenty);
  }
  return work;
}

using Machine = std::unique_ptr<LLVMOpaqueTargetMachine, decltype(&LLVMDisposeTargetMachine)>;

Machine create_machine(const Target& target) {
  initialize_llvm();
  LLVMTargetRef backend = nullptr;
  char* message = nullptr;
  if (LLVMGetTargetFromTriple(target.triple.c_str(), &backend, &message))
    fail(ErrorKind::Internal, take_message(message));
  const char* processor = target.instruction_set == InstructionSet::Neon ? "generic" : "x86-64";
  return {LLVMCreateTargetMachine(backend, target.triple.c_str(), processor, target.features.c_str(),
                                  LLVMCodeGenLevelLess, LLVMRelocPIC, LLVMCodeModelSmall),
          LLVMDisposeTargetMachine};
}

void optimize(LLVMModuleRef module, LLVMTargetMachineRef machine) {
  LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
  LLVMSetModuleDataLayout(module, layout);
  LLVMDisposeTargetData(layout);
  // LLVM would end the process on malformed code.
  char* message = nullptr;
  bool is_malformed = LLVMVerifyModule(module, LLVMReturnStatusAction, &message);
  std::string complaint = take_message(message);
  if (is_malformed) fail(ErrorKind::Internal, "the CPU back end built malformed code: ", complaint);

  LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
  LLVMErrorRef error = LLVMRunPasses(module, pipeline, machine, options);
  LLVMDisposePassBuilderOptions(options);
  check(error, ErrorKind::Internal, "cannot optimise a kernel");
}

/// These passes take time in proportion to the whole function for each loop in it.
std::vector<std::string_view> too_slow_for(LLVMModuleRef module) {
  constexpr unsigned most_blocks = 4000;
  if (LLVMCountBasicBlocks(LLVMGetNamedFunction(module, abi::entry_symbol)) <= most_blocks) return {};
  return {"Loop Strength Reduction", "Canonicalize Freeze Instructions in Loops", "machine-sink"};
}

ir::Function prepare(const ir::Function& function) {
  return narrow_weights(passes::has_inline_ptx(function) ? widen_sums(passes::translate_ptx(function))
                                                         : widen_sums(function));
}

}  // namespace

ir::Function settle_folds(const ir::Function& kernel, const Target& target) {
  return settle_folds(kernel, target.lanes,
                      [](const ir::Function& copy) { return prepare(passes::optimize(copy, {})); });
}

std::string compile(const ir::Function& function, const Target& target, Output output, Folds folds) {
  Emitter emitter(target);
  Needs needs = lower(orient(prepare(function), target.lanes, folds), emitter);
  abi::Description description{
      .parameters = function.parameters.size(),
      .arena_bytes = static_cast<uint64_t>(needs.arena_bytes),
      .work = work_of(function, function.body()),
      .communicates = analysis::communicates(function) ? abi::Pausing : abi::Never,
      .operand_sites = static_cast<uint64_t>(needs.operand_sites),
  };
  emitter.define_words(abi::description_symbol,
                       std::bit_cast<std::array<uint64_t, sizeof description / 8>>(description));

  Machine machine = create_machine(target);
  optimize(emitter.module(), machine.get());
  if (output == Output::LlvmIr) return take_message(LLVMPrintModuleToString(emitter.module()));
  return generate(emitter.module(), machine.get(), output == Output::Object ? LLVMObjectFile : LLVMAssemblyFile,
                  too_slow_for(emitter.module()));
}

}  // namespace tegula::cpu
