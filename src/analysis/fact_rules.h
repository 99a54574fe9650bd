#pragma once

#include <span>

#include "analysis/facts.h"

// How facts follow from one op's operands. `Facts` applies these rules across a function.
namespace tegula::analysis {

/// The largest power of two that divides a number, up to `max_divisibility`.
int64_t divisibility_of(uint64_t number);
/// The longest run that an axis can have.
int64_t full_run(int32_t extent);
/// What is still true of groups of at most `run` elements.
AxisFacts shortened(const AxisFacts& axis, int64_t run);

/// What the type alone says.
ValueFacts unknown_facts(const ir::Type& type);
/// What holds of a value that is one of two.
ValueFacts either(const ValueFacts& a, const ValueFacts& b);
/// Lets range, divisibility and axes strengthen one another.
void tighten(ValueFacts& facts, const ir::Type& type);

/// `known` is indexed by value.
ValueFacts elementwise_facts(const ir::Function& function, const ir::Op& op, std::span<const ValueFacts> known);
/// For the ops that rearrange tiles.
ValueFacts shaping_facts(const ir::Function& function, const ir::Op& op, std::span<const ValueFacts> known);
ValueFacts hinted_facts(const ir::Function& function, const ir::Op& hint, ValueFacts operand, bool trusts_contiguity);

}  // namespace tegula::analysis
