#pragma once

#include "ir/attributes.h"
#include "ir/opcode.h"

namespace tegula::analysis {

/// What an atomic applies to the old value and its operand. An exchange has nothing.
inline ir::Opcode opcode_of(ir::Combine how) {
  using enum ir::Opcode;
  constexpr ir::Opcode codes[] = {Add, FAdd, And, Or, Xor, SMin, SMax, UMin, UMax, FMin, FMax};
  return codes[static_cast<int>(how)];
}

}  // namespace tegula::analysis
