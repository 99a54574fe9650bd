#pragma once

#include "cpu/frame.h"

// The ops that are seen outside a program, on scalars and tiles alike. Nothing may be pending.

namespace tegula::cpu {

void lower_store(Frame& frame, const ir::Op& op);
void lower_volatile_load(Frame& frame, const ir::Op& op);
/// `atomic` and `compare_exchange`.
void lower_atomic(Frame& frame, const ir::Op& op);
/// Leaves the program with the message that abi.h describes.
void lower_assert(Frame& frame, const ir::Op& op);
void lower_print(Frame& frame, const ir::Op& op);

}  // namespace tegula::cpu
