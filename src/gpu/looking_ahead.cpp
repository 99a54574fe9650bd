#include "gpu/looking_ahead.h"

#include <algorithm>
#include <utility>

namespace tegula::gpu {

using namespace ir;

bool LookingAhead::is_function_of_index(Value value, BlockId body) {
  if (source.block_of(value) != body) return true;
  const Op* op = source.definition(value);
  if (!op) return source.position(value) == 0;
  if (auto known = from_index_.find(value); known != from_index_.end()) return known->second;
  bool is_cheap = has_trait(op->code, Elementwise) || info(op->code).rule == TypeRule::Shaping ||
                  (op->operands.empty() && has_trait(op->code, Pure)) || op->code == Opcode::Hint;
  return from_index_[value] =
             std::ranges::all_of(op->operands, [&](Value operand) { return is_function_of_index(operand, body); }) &&
             (is_cheap || (op->code == Opcode::Load && order_.may_load_early(*op, body)));
}

LookingAhead::Iteration LookingAhead::iteration_at(const Op& loop, Value index) {
  return {loop.regions[0], index, builder.compare(Compare::Lt, index, mapped(loop.operands[0]))};
}

Value LookingAhead::mask_in(const Op& load, Iteration& iteration) {
  Value mask = value_in(load.operands[1], iteration);
  return builder.apply(Opcode::And, {mask, builder.splat(iteration.is_real, builder.type(mask).shape)});
}

Value LookingAhead::value_in(Value value, Iteration& iteration) {
  if (source.block_of(value) != iteration.body) return mapped(value);
  const Op* op = source.definition(value);
  if (!op) return iteration.index;
  if (auto known = iteration.values.find(value); known != iteration.values.end()) return known->second;
  Op clone{.code = op->code, .attributes = op->attributes, .text = op->text};
  for (Value operand : op->operands) clone.operands.push_back(value_in(operand, iteration));
  if (op->code == Opcode::Load) clone.operands[1] = mask_in(*op, iteration);
  Location user = std::exchange(builder.location, op->location);
  Value twin = builder.create(clone, source_types(op->results))[0];
  builder.location = user;
  return iteration.values[value] = twin;
}

}  // namespace tegula::gpu
