#pragma once

#include "ir/builder.h"

// Ways to get scalars and small tiles out of a large one.
namespace tegula::passes {

/// Whether an op only repeats or rearranges all the elements of its one operand.
bool only_moves(const ir::Op& op);

/// All of a tile's elements, combined by one op.
ir::Value reduced(ir::Builder& builder, ir::Opcode combiner, ir::Value tile);

/// Whether each element of a tile can be computed by itself, from its coordinates and from scalars.
bool can_sample(const ir::Function& function, ir::Value tile);

/// Such a tile's elements at some row-major places, an i32 scalar or tile, without computing the others.
ir::Value sample(ir::Builder& builder, ir::Value tile, ir::Value places);

}  // namespace tegula::passes
