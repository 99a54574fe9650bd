#pragma once

#include "ir/builder.h"

/// Several instances of a computation as one, whose values have a new first axis.
namespace tegula::gpu {

ir::Type stacked_type(ir::Type type, int32_t count);

/// From a value that all instances share.
ir::Value repeated(ir::Builder& builder, ir::Value value, int32_t count);

/// From one scalar for each instance.
ir::Value spread(ir::Builder& builder, ir::Value each, const ir::Shape& shape);

/// Builds an op whose operands are stacked already, and whose attributes still speak of one instance. It must be no
/// loop, branch, dot or histogram.
ir::Values build_stacked(ir::Builder& builder, ir::Op op, std::span<const ir::Type> stacked_results);

}  // namespace tegula::gpu
