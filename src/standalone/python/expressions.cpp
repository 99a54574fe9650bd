#include <utility>

#include "standalone/python/modules.h"
#include "standalone/python/natives.h"

namespace tegula::standalone {

using Kind = Node::Kind;

Scope& Interpreter::scope() const { return frame_->scope.is_none() ? frame_->module.scope : *as<Scope>(frame_->scope); }

const std::string& Interpreter::name_of(const Node& node) const { return frame_->module.syntax.names[node.slot]; }

Value Interpreter::evaluate_in(Module& module, const Value& closure, const Node& expression) {
  return in_frame({module, closure}, [&] { return evaluate(expression); });
}

Value Interpreter::attempt(const std::function<Value()>& work) {
  try {
    return in_frame({frame_->module, frame_->scope, frame_->span}, work);
  } catch (const Error& error) {
    return Value::unset(error.what());
  }
}

Value Interpreter::evaluate(const Node& node) {
  frame_->span = node.span;
  spend();
  switch (node.kind) {
    case Kind::Name: return look_up(node);
    case Kind::None: return {};
    case Kind::Ellipsis: return Value::Ellipsis{};
    case Kind::Number: return node.number;
    case Kind::String: return Value::string(node.text);
    case Kind::Field: return evaluate_field(node);
    case Kind::Call: return evaluate_call(node);
    case Kind::Comparison: return evaluate_comparison(node);
    case Kind::Comprehension: return evaluate_comprehension(node);
    case Kind::Conditional: return evaluate(node[truth(evaluate(node[0])) ? 1 : 2]);
    case Kind::Logical: {
      Value value = evaluate(node[0]);
      for (size_t i = 1; i < node.children.size() && truth(value) != (node.op == Operator::Or); ++i)
        value = evaluate(node[i]);
      return value;
    }
    case Kind::Walrus: {
      Value value = evaluate(node[1]);
      Value inner = frame_->scope;
      while (scope().kind == Scope::Kind::Comprehension) frame_->scope = Value(scope().parts()[0]);
      assign(node[0], value);
      frame_->scope = std::move(inner);
      return value;
    }
    case Kind::Unsupported:
      if (node.children.empty()) needs_python(node.text);
      return evaluate_host_code(node[0]);
    case Kind::Starred:
    case Kind::Keyword: reject("'*' is valid only in a call, a tuple or a list");
    default: break;
  }

  std::vector<Value> parts = evaluate_items(node.children);
  frame_->span = node.span;
  if (node.kind == Kind::Tuple) return make_tuple(std::move(parts));
  if (node.kind == Kind::List) return make<List>(std::move(parts));
  if (parts.size() != node.children.size()) needs_python("this use of '*'");
  switch (node.kind) {
    case Kind::Slice: return frontend::Compound{frontend::Compound::Kind::Slice, parts, {"start", "stop", "step"}};
    case Kind::Attribute: return attribute(parts[0], node.text);
    case Kind::Subscript: return subscript(parts[0], parts[1]);
    case Kind::Binary: return binary(node.op, parts[0], parts[1]);
    case Kind::Unary:
      return node.op == Operator::Not ? Value::boolean(!truth(parts[0])) : evaluator->unary(node.op, parts[0]);
    case Kind::Formatted: return call(attribute(Value::string(""), "join"), {{Value::tuple(std::move(parts))}});
    case Kind::Dict: {
      Value dict = make<Dict>();
      for (size_t i = 0; i < parts.size(); i += 2) set_item(dict, parts[i], parts[i + 1]);
      return dict;
    }
    default: TEGULA_UNREACHABLE();
  }
}

Value Interpreter::evaluate_host_code(const Node& node) {
  if (node.kind == Kind::Def) return make_function(node);
  if (node.kind == Kind::Set) return make_set(evaluate_items(node.children));
  if (node.kind == Kind::Yield) {
    if (!frame_->is_generator) needs_python("this 'yield'");
    for (Value& item : evaluate_items(node.children)) as<List>(frame_->result)->parts().push_back(std::move(item));
    return {};
  }
  Value dict = make<Dict>();
  for (const Node* item : node.children)
    merge_into(*this, dict,
               item->kind == Kind::Tuple ? make<List>(std::vector{evaluate(*item)}) : evaluate((*item)[0]));
  return dict;
}

std::vector<Value> Interpreter::evaluate_items(std::span<const Node* const> nodes) {
  std::vector<Value> items;
  for (const Node* node : nodes) {
    if (node && node->kind == Kind::Starred)
      for (Value& item : iterate(evaluate((*node)[0]))) items.push_back(std::move(item));
    else
      items.push_back(node ? evaluate(*node) : Value());
  }
  return items;
}

std::optional<Value> Interpreter::find_variable(Module& module, Scope* scope, const std::string& name) {
  for (; scope && !scope->variables.contains(name); scope = scope->outer()) {
    if (!scope->declared.contains(name)) continue;
    scope = scope->declared[name];
    break;
  }
  auto& variables = (scope ? *scope : module.scope).variables;
  auto found = variables.find(name);
  return found == variables.end() ? std::nullopt : std::optional(modules.resolved(found->second));
}

Value Interpreter::look_up(const Node& name) {
  std::optional<Value> value = find_variable(frame_->module, as<Scope>(frame_->scope), name_of(name));
  if (!value) value = find_python_builtin(name_of(name));
  if (value) return known(*value);
  known(frame_->module.wildcard);
  reject("'", name_of(name), "' is not defined");
}

Value Interpreter::make_function(const Node& node) {
  std::vector<Value> parts{scope().kind == Scope::Kind::Class ? scope().parts()[0] : frame_->scope};
  modules.enclosures.add(as<Scope>(parts[0]));
  for (const Node* parameter : std::span(node.children).subspan(2))
    parts.push_back(parameter->children[1] ? attempt([&] { return evaluate((*parameter)[1]); }) : Value::Unset{});
  return make<Function>(frame_->module, node, std::move(parts));
}

Value Interpreter::evaluate_call(const Node& node) {
  Value callee = evaluate(node[0]);
  // A kernel can still be compiled if its decorators have arguments that only Python could resolve.
  const Native* native = as<Native>(callee);
  bool defers = native && (native->entry.name == "triton.jit" || native->entry.name == "triton.autotune" ||
                           native->entry.name == "triton.heuristics");
  auto argument = [&](const Node& item) { return defers ? attempt([&] { return evaluate(item); }) : evaluate(item); };
  Arguments arguments;
  for (const Node* item : std::span(node.children).subspan(1)) {
    if (item->kind == Kind::Starred)
      for (Value& value : iterate(evaluate((*item)[0]))) arguments.positional.push_back(std::move(value));
    else if (item->kind != Kind::Keyword)
      arguments.positional.push_back(argument(*item));
    else if (!item->text.empty())
      arguments.named.emplace_back(item->text, argument((*item)[0]));
    else
      for (auto& entry : entries_of(evaluate((*item)[0]))) arguments.named.push_back(std::move(entry));
  }
  frame_->span = node.span;
  return call(callee, std::move(arguments));
}

Value Interpreter::evaluate_comparison(const Node& node) {
  Value lhs = evaluate(node[0]);
  for (size_t i = 1; i < node.children.size(); ++i) {
    Value rhs = evaluate(node[i][0]);
    frame_->span = node.span;
    if (!truth(binary(node[i].op, lhs, rhs))) return Value::boolean(false);
    lhs = std::move(rhs);
  }
  return Value::boolean(true);
}

Value Interpreter::evaluate_field(const Node& node) {
  Value value = evaluate(node[0]);
  if (!node.text.empty()) value = Value::string(node.text == "s" ? to_text(*this, value) : to_source(*this, value));
  return Value::string(format(*this, value, node.children[1] ? text_of(evaluate(node[1])) : ""));
}

Value Interpreter::evaluate_comprehension(const Node& node) {
  Value outer = std::exchange(frame_->scope, make<Scope>(Scope::Kind::Comprehension, frame_->scope));
  std::vector<Value> items;
  evaluate_clauses(node, 1, items);
  frame_->scope = std::move(outer);
  return make<List>(std::move(items));
}

void Interpreter::evaluate_clauses(const Node& comprehension, size_t index, std::vector<Value>& items) {
  if (index == comprehension.children.size()) return items.push_back(evaluate(comprehension[0]));
  const Node& clause = comprehension[index];
  for (const Value& item : iterate(evaluate(clause[1]))) {
    assign(clause[0], item);
    bool kept = true;
    for (size_t i = 2; kept && i < clause.children.size(); ++i) kept = truth(evaluate(clause[i]));
    if (kept) evaluate_clauses(comprehension, index + 1, items);
  }
}

}  // namespace tegula::standalone
