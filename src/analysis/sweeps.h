#pragma once

#include "analysis/index_forms.h"

// A loop that sweeps a row in place loads and stores the same tile, a whole tile further on each time. Offsets may
// wrap, so all reasoning here is modulo 2^32 bytes, and needs no guard.
namespace tegula::analysis {

/// Whether two accesses of one shape can only meet at an address that has the same position in both tiles. If
/// `in_other_iterations`, whatever a loop computes may differ between them.
bool meet_in_place(IndexForms& forms, const ir::Op& first, const ir::Op& second, bool in_other_iterations);

/// Whether an access directly in a `for` loop touches nothing that it touches in any of the next 512 iterations.
bool moves_on(IndexForms& forms, const ir::Op& access);

}  // namespace tegula::analysis
