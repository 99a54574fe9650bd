#include "nvidia/straighten.h"

#include <llvm-c/Core.h>

#include <algorithm>
#include <string_view>
#include <vector>

namespace tegula::nvidia {
namespace {

bool is_harmless(LLVMValueRef instruction) {
  LLVMOpcode code = LLVMGetInstructionOpcode(instruction);
  if (code == LLVMCall) {
    constexpr std::string_view name = "memory";
    LLVMValueRef callee = LLVMGetCalledValue(instruction);
    if (!LLVMIsAFunction(callee) || LLVMGetIntrinsicID(callee) == 0) return false;
    LLVMAttributeRef accesses = LLVMGetEnumAttributeAtIndex(callee, LLVMAttributeFunctionIndex,
                                                            LLVMGetEnumAttributeKindForName(name.data(), name.size()));
    return accesses && LLVMGetEnumAttributeValue(accesses) == 0;
  }
  bool divides = code == LLVMUDiv || code == LLVMSDiv || code == LLVMURem || code == LLVMSRem || code == LLVMFDiv;
  return LLVMIsABinaryOperator(instruction)
             ? !divides
             : LLVMIsACastInst(instruction) || LLVMIsACmpInst(instruction) || code == LLVMSelect || code == LLVMFNeg;
}

struct Side {
  std::vector<LLVMValueRef> instructions;
  LLVMBasicBlockRef next;
};

/// A block that has one way in and one way out, and only computes, is a side. Any other is where an empty one ends.
Side side_at(LLVMBasicBlockRef block) {
  LLVMValueRef end = LLVMGetBasicBlockTerminator(block);
  if (LLVMGetNextUse(LLVMGetFirstUse(LLVMBasicBlockAsValue(block))) || LLVMGetNumSuccessors(end) != 1)
    return {.next = block};
  Side side{.next = LLVMGetSuccessor(end, 0)};
  for (LLVMValueRef each = LLVMGetFirstInstruction(block); each != end; each = LLVMGetNextInstruction(each))
    side.instructions.push_back(each);
  return std::ranges::all_of(side.instructions, is_harmless) ? side : Side{.next = block};
}

}  // namespace

bool hoist_special_cases(LLVMValueRef function) {
  constexpr size_t longest_special_case = 8;
  LLVMBuilderRef builder = LLVMCreateBuilderInContext(LLVMGetTypeContext(LLVMTypeOf(function)));
  bool has_moved = false;
  for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block; block = LLVMGetNextBasicBlock(block)) {
    LLVMValueRef branch = LLVMGetBasicBlockTerminator(block);
    if (LLVMGetInstructionOpcode(branch) != LLVMBr || LLVMGetNumSuccessors(branch) != 2) continue;
    Side shorter = side_at(LLVMGetSuccessor(branch, 0)), longer = side_at(LLVMGetSuccessor(branch, 1));
    if (shorter.instructions.size() > longer.instructions.size()) std::swap(shorter, longer);
    // Beside an empty side, the other is the special case.
    size_t special = (shorter.instructions.empty() ? longer : shorter).instructions.size();
    if (shorter.next != longer.next || special > longest_special_case) continue;
    LLVMPositionBuilderBefore(builder, branch);
    for (const Side* side : {&shorter, &longer})
      for (LLVMValueRef instruction : side->instructions) {
        LLVMInstructionRemoveFromParent(instruction);
        LLVMInsertIntoBuilder(builder, instruction);
        has_moved = true;
      }
  }
  LLVMDisposeBuilder(builder);
  return has_moved;
}

}  // namespace tegula::nvidia
