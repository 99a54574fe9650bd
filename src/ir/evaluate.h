#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "ir/function.h"

namespace tegula::ir {

/// The meaning of every element-wise op but `call`, for the constant folder, the interpreter and the simulator.
/// Applies `op` to `count` elements. An element is its bits in a word, zero above its width. `operand` is the element
/// type of the op's last operand, and `result` that of its result.
void evaluate(const Op& op, Scalar operand, Scalar result, std::span<const uint64_t* const> operands, uint64_t* results,
              size_t count);

}  // namespace tegula::ir
