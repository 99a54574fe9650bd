#pragma once

#include <span>
#include <string_view>

#include "frontend/evaluator.h"

// Code that would compile, but not to what its author meant. Triton refuses all of it, because it lacks the feature
// that hides the slip. Each function rejects the slip, with what to write instead, and lets anything else pass.
namespace tegula::frontend {

/// `operands` are those that have been evaluated so far; the last two are about to be compared.
void check_comparison(Evaluator& evaluator, const Node& comparison, std::span<const Value> operands);
/// For `2 ** -n`, which would be zero.
void check_power(Evaluator& evaluator, const Node& binary, const Value& base, const Value& exponent);
/// For an expression that stands as a statement.
void check_dropped_result(const Definition& function, const Node& expression, const Value& result);
/// For `torch.exp(x)` and the like, whose own errors speak of other tensors than ours.
void check_failed_host_call(Evaluator& evaluator, const Value& callee, const Arguments& arguments);
void check_item_assignment(const Definition& function, const Node& target, const Value& owner);
void check_method(Evaluator& evaluator, const Value& owner, std::string_view name, bool is_under_run_time_control);
/// For the tensors among the operands of an `and` or an `or` whose value is used, and not only its truth.
void check_logical_value(Evaluator& evaluator, Operator op, std::span<const Tensor> operands);

}  // namespace tegula::frontend
