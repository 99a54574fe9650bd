#pragma once

#include "frontend/builtins/call.h"

namespace tegula::frontend {

/// The pointers and the mask of an access through a block pointer, given the access's `boundary_check`.
std::pair<Tensor, Tensor> block_addresses(Call& call, const Compound& block_pointer);
/// What a load gives outside its array.
Tensor padding_value(KernelBuilder& builder, DType element, bool nan);

}  // namespace tegula::frontend
