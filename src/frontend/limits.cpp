#include "support/limits.h"

#include "frontend/evaluator.h"
#include "support/stack.h"

namespace tegula::frontend {

void Evaluator::spend(int64_t steps) {
  constexpr std::string_view remedy = "; loop over range() where the kernel unrolls or recurses";
  steps_ += steps;
  if (steps_ > limits::evaluation_steps)
    reject("compiling this kernel takes over ", limits::evaluation_steps, " steps", remedy);
  if (builder.ir.function().op_count() > limits::operations)
    reject("this kernel has grown to over ", limits::operations, " operations", remedy);
  if (stack_is_low()) reject("this is nested too deeply for the stack of the thread that compiles it");
}

void Evaluator::spend_on(const Value& sequence, int depth) {
  if (!sequence.compound()) return;
  if (depth == limits::sequence_nesting) reject("sequences are nested over ", limits::sequence_nesting, " deep");
  spend(std::ssize(sequence.compound()->items));
  for (const Value& item : sequence.compound()->items) spend_on(item, depth + 1);
}

}  // namespace tegula::frontend
