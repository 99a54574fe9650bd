#include "support/limits.h"

#include "frontend/evaluator.h"
#include "support/stack.h"

namespace tegula::frontend {
namespace {

void count_items(const Value& value, int depth, int64_t& items) {
  if (!value.compound()) return;
  if (depth == limits::sequence_nesting) reject("sequences are nested over ", limits::sequence_nesting, " deep");
  items += std::ssize(value.compound()->items);
  if (items > limits::sequence_length) reject("a sequence cannot have over ", limits::sequence_length, " items in all");
  for (const Value& item : value.compound()->items) count_items(item, depth + 1, items);
}

}  // namespace

void Evaluator::spend(int64_t steps) {
  constexpr std::string_view remedy = "; loop over range() where the kernel unrolls or recurses";
  steps_ += steps;
  if (steps_ > limits::evaluation_steps)
    reject("compiling this kernel takes over ", limits::evaluation_steps, " steps", remedy);
  if (builder.ir.function().op_count() > limits::operations)
    reject("this kernel has grown to over ", limits::operations, " operations", remedy);
  if (stack_is_low()) reject("this is nested too deeply for the stack of the thread that compiles it");
}

void Evaluator::spend_on(const Value& sequence) {
  int64_t items = 0;
  count_items(sequence, 0, items);
  spend(items / copies_per_step);
}

}  // namespace tegula::frontend
