#pragma once

#include <span>
#include <string_view>

#include "frontend/evaluator.h"

namespace tegula::frontend {

/// Inline PTX for the targets that have no PTX: straight-line arithmetic on registers becomes the same arithmetic on
/// tiles. Anything else throws an `Error` of kind `Unsupported` that names the instruction.
///
/// The code is applied to `pack` elements at a time. `$0` onward are the registers of the results and then those of the
/// operands, and elements of under 32 bits share a register.
Tensors translate_ptx(Evaluator& evaluator, std::string_view code, Tensors operands, std::span<const DType> results,
                      int pack);

}  // namespace tegula::frontend
