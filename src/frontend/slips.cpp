#include "frontend/slips.h"

#include <algorithm>
#include <initializer_list>

#include "frontend/builtins/builtin.h"

namespace tegula::frontend {
namespace {

using Kind = Node::Kind;

bool is_one_of(std::string_view name, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, name) != names.end();
}

bool is_equality(Operator op) { return op == Operator::Eq || op == Operator::Ne; }

bool is_truth_value(const Value& value) {
  return value.tensor() ? value.tensor()->dtype.is_bool()
                        : value.number() && value.number()->kind == Number::Kind::Bool;
}

/// The operand at this place in a comparison, if it is an `&`, `|` or `^` with no brackets around it.
const Node* bare_bitwise_operand(const Node& comparison, size_t place) {
  const Node& operand = place == 0 ? comparison[0] : comparison[place][0];
  // A node's span leaves out the brackets around it, and its parent's takes them in.
  bool is_bare =
      place == 0 ? operand.span.begin == comparison.span.begin : operand.span.end == comparison[place].span.end;
  bool is_bitwise = operand.op == Operator::And || operand.op == Operator::Or || operand.op == Operator::Xor;
  return is_bare && operand.kind == Kind::Binary && is_bitwise ? &operand : nullptr;
}

void check_chain(const Node& chain, std::span<const Value> operands) {
  bool has_tensor = std::ranges::any_of(operands, [](const Value& operand) { return operand.tensor() != nullptr; });
  size_t count = chain.children.size();
  for (size_t place = 0; place < count; ++place) {
    const Node* bitwise = bare_bitwise_operand(chain, place);
    if (!bitwise) continue;
    // Among constants, `0 < N & 7 < 4` and `0 < N < A | B` mean what they say.
    bool may_join_comparisons = place > 0 && place + 1 < count && (*bitwise)[1].kind != Kind::Number;
    if (!has_tensor && !may_join_comparisons) continue;
    std::string_view op = spelling(bitwise->op);
    reject("'", op,
           "' binds more tightly than a comparison, so this is one chain of comparisons. Put each in brackets, ",
           "as in (a < b) ", op, " (c < d); or if a chain is meant, write a < (b ", op, " c) < d");
  }

  size_t last = operands.size() - 1;
  bool joins_orderings =
      last > 1 && last + 1 < count && !is_equality(chain[last - 1].op) && !is_equality(chain[last + 1].op);
  bool mixes_kinds = is_truth_value(operands[last - 1]) != is_truth_value(operands[last]);
  if (has_tensor && is_equality(chain[last].op) && (joins_orderings || mixes_kinds)) {
    std::string_view op = spelling(chain[last].op);
    reject("this is one chain of comparisons, in which '", op,
           "' compares its neighbours and not their results. Write ", "(a < b) ", op,
           " (c < d); or if a chain is meant, (a < b) & (b ", op, " c) & (c < d)");
  }
}

bool is_name(const Node& node, int slot) { return node.kind == Kind::Name && node.slot == slot; }

bool is_item_of(const Node& node, int slot) {
  return node.kind == Kind::Subscript && (is_name(node[0], slot) || is_item_of(node[0], slot));
}

/// Whether the items of a variable serve anything but the assignment to its own items.
bool uses_items(const Definition& function, const Node& root, int slot) {
  std::vector<const Node*> pending{&root};
  while (!pending.empty()) {
    const Node& node = *pending.back();
    pending.pop_back();
    if (is_name(node, slot)) return true;
    bool assigns = (node.kind == Kind::Assign || node.kind == Kind::Update) && is_item_of(node[0], slot);
    bool counts = (node.kind == Kind::Call && function.text(node[0].span) == "len") ||
                  (node.kind == Kind::Attribute && is_one_of(node.text, {"dtype", "numel", "shape"}));
    for (const Node* child : node.children)
      if (child && !assigns && !counts) pending.push_back(child);
  }
  return false;
}

}  // namespace

void check_comparison(Evaluator& evaluator, const Node& comparison, std::span<const Value> operands) {
  if (comparison.children.size() > 2) check_chain(comparison, operands);
  size_t last = operands.size() - 1;
  if (!is_equality(comparison[last].op)) return;
  for (size_t side : {last - 1, last}) {
    const Value& other = operands[2 * last - 1 - side];
    if (operands[side].tensor() && (other.type() || other.items()))
      reject(evaluator.describe(operands[side]), " is never equal to ", evaluator.describe(other), "; compare its ",
             other.type() ? ".dtype" : ".shape");
  }
}

void check_logical_value(Evaluator& evaluator, Operator op, std::span<const Tensor> operands) {
  if (operands.size() < 2) return;
  // An earlier operand of `and` is Python's result only where it is zero.
  for (Tensor operand : op == Operator::And ? operands.last(1) : operands)
    if (!operand.dtype.is_bool() && !operand.dtype.is_pointer())
      reject("'", op == Operator::And ? "and" : "or", "' gives int1 for tensors, and not the value of ",
             evaluator.describe(operand), " as Python would; compare that with 0, or choose with tl.where");
}

void check_dropped_result(const Definition& function, const Node& expression, const Value& result) {
  if (expression.kind == Kind::Call && compound_of(result, Compound::Kind::BlockPointer) &&
      function.text(expression[0].span).ends_with("advance"))
    reject("the result of tl.advance is not used, and it changes nothing itself; write p = tl.advance(p, ...)");
}

void check_power(Evaluator& evaluator, const Node& binary, const Value& base, const Value& exponent) {
  if (binary.op != Operator::Pow || binary[1].kind != Kind::Unary || binary[1].op != Operator::Negate) return;
  auto is_integer = [](const Value& x) {
    return x.tensor() ? x.tensor()->dtype.is_integer() : x.number() && !x.number()->is_float();
  };
  if (evaluator.folded(exponent).tensor() && is_integer(base) && is_integer(exponent))
    reject("a negative power of an integer is a fraction; make the base a float");
}

void check_failed_host_call(Evaluator& evaluator, const Value& callee, const Arguments& arguments) {
  auto given =
      std::ranges::find_if(arguments.positional, [&](const Value& value) { return evaluator.folded(value).tensor(); });
  if (given == arguments.positional.end()) return;
  auto text_of = [&](std::string_view attribute) {
    std::optional<Value> found = evaluator.find_attribute(callee, attribute);
    return found && found->string() ? *found->string() : "";
  };
  std::string module = text_of("__module__");
  if (!is_one_of(module.substr(0, module.find('.')), {"math", "numpy", "torch"})) return;
  std::string name = text_of("__name__");
  const Builtin* ours = find_builtin(name) ? find_builtin(name) : find_builtin("libdevice." + name);
  reject(module, ".", name, " runs at compile time, and cannot take the run-time value ", evaluator.describe(*given),
         "; use ", ours ? ours->display_name() : "the functions of tl");
}

void check_item_assignment(const Definition& function, const Node& target, const Value& owner) {
  bool is_tile = owner.tensor() && !owner.tensor()->dtype.is_pointer();
  if (!is_tile && !compound_of(owner, Compound::Kind::List)) return;
  const Node* root = &target;
  while (root->kind == Kind::Subscript) root = &(*root)[0];
  int slot = root->slot;
  bool is_parameter = std::ranges::find(function.parameters, slot, &ParameterSyntax::slot) != function.parameters.end();
  if (is_parameter && !uses_items(function, *function.body, slot))
    reject("a ", is_tile ? "tile" : "list",
           " is a value in a kernel, so the caller would not see this change; return '", function.names[slot], "'");
}

void check_method(Evaluator& evaluator, const Value& owner, std::string_view name, bool is_under_run_time_control) {
  if (compound_of(owner, Compound::Kind::List) &&
      is_one_of(name, {"append", "clear", "extend", "insert", "pop", "remove", "reverse", "sort"}))
    reject("a list is a value in a kernel, so '", name,
           "' cannot change it; build a new one, as in items = items + [x]");
  if (is_under_run_time_control && owner.object() &&
      is_one_of(name, {"clear", "pop", "popitem", "setdefault", "update"}) && evaluator.find_attribute(owner, "keys"))
    reject("'", name,
           "' would change the dict once, while the kernel is compiled, whatever the run-time branch or loop ",
           "around it does; keep such values in variables or a tuple");
}

}  // namespace tegula::frontend
