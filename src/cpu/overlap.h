#pragma once

#include "cpu/frame.h"

namespace tegula::cpu {

/// Builds a scalar test that a store writes nothing that these loads read. It compares the spans of their addresses,
/// and is false wherever it cannot tell.
Reg are_disjoint(Frame& frame, const ir::Op& store, std::span<const ir::Op* const> loads);

}  // namespace tegula::cpu
