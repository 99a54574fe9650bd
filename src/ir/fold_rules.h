#pragma once

#include <span>

#include "ir/builder.h"

// The families of rules behind `fold`. Each returns a simpler value for an op's result, or none.
namespace tegula::ir {

/// Identities of an element-wise op whose constant operand, if it commutes, is already on the right.
Value fold_arithmetic(Builder& builder, const Op& op, const Type& result);
/// Ops that rearrange a tile, and hints.
Value fold_shaping(Builder& builder, const Op& op, const Type& result);
/// Does an element-wise op before the splats, and broadcasts of one form, that made its operands.
Values fold_before_broadcast(Builder& builder, const Op& op, std::span<const Type> result_types);
Value fold_pack(Builder& builder, const Op& op, const Type& result);
Values fold_unpack(Builder& builder, const Op& op, std::span<const Type> result_types);

}  // namespace tegula::ir
