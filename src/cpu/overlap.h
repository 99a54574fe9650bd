#pragma once

#include "cpu/frame.h"

namespace tegula::cpu {

/// Builds a scalar test that a store writes nothing that these loads read. It compares the spans of their addresses,
/// and is false wherever it cannot tell.
Reg are_disjoint(Frame& frame, const ir::Op& store, std::span<const ir::Op* const> loads);

/// Of signed addresses; the end is exclusive.
struct Span {
  Reg begin;
  Reg end;
};
/// Builds scalar code for a span that holds all that these accesses touch. It is everything where it cannot tell.
Span span_of(Frame& frame, std::span<const ir::Op* const> accesses);

}  // namespace tegula::cpu
