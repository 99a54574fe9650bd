#pragma once

#include <cstdint>

#include "cpu/target.h"
#include "ir/function.h"
#include "llvm/emitter.h"

namespace tegula::cpu {

/// What a program needs of the thread that runs it.
struct Needs {
  int64_t arena_bytes;
  int operand_sites;
};

/// Builds the function that runs one program; see abi.h.
Needs lower(const ir::Function& function, Emitter& emitter);

}  // namespace tegula::cpu
