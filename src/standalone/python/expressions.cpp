#include <utility>

#include "standalone/python/interpreter.h"

namespace tegula::standalone {

using Kind = Node::Kind;

Value Interpreter::evaluate_in(Module& module, const Value& closure, const Node& expression) {
  Frame frame{module, closure};
  in_frame(frame, [&] { frame.result = evaluate(expression); });
  return frame.result;
}

Value Interpreter::attempt(const Node& node) try {
  return evaluate_in(frame_->module, frame_->scope, node);
} catch (const Error& error) {
  if (is_trying()) throw;
  return modules.put_in_doubt(frame_->module, frame_->scope, node, error);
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
    case Kind::Tuple: return make_tuple(evaluate_parts(node));
    case Kind::List: return make<List>(evaluate_parts(node));
    case Kind::Call: return evaluate_call(node);
    case Kind::Conditional: return evaluate(node[truth(evaluate(node[0])) ? 1 : 2]);
    case Kind::Logical: {
      Value value = evaluate(node[0]);
      for (size_t i = 1; i < node.children.size() && truth(value) != (node.op == Operator::Or); ++i)
        value = evaluate(node[i]);
      return value;
    }
    case Kind::Comparison: {
      Value lhs = evaluate(node[0]);
      for (size_t i = 1;; ++i) {
        Value rhs = evaluate(node[i][0]);
        frame_->span = node.span;
        Value result = binary(node[i].op, std::exchange(lhs, rhs), rhs);
        if (i + 1 == node.children.size() || !truth(result)) return result;
      }
    }
    case Kind::Walrus: return assign(node[0], evaluate(node[1])), look_up(node[0]);
    case Kind::Comprehension: {
      Value items = iterator(evaluate(node[1][1]));
      Value scope = make<Scope>("call", closure(), &frame_->module.effects_of(node));
      Value generator = make_generator(make<Function>(frame_->module, node, std::vector{closure(), items}),
                                       {frame_->module, scope, {{&node, 1, items}}});
      return node.text.empty() ? make<List>(iterate(generator)) : generator;
    }
    case Kind::Unsupported:
      if (node.children.empty() || node[0].kind == Kind::Yield) needs_python(node.text);
      return evaluate_host_code(node[0]);
    case Kind::Starred:
    case Kind::Keyword: reject("'*' is valid only in a call, a tuple or a list");
    default: break;
  }

  std::vector<Value> parts = evaluate_parts(node);
  frame_->span = node.span;
  switch (node.kind) {
    case Kind::Slice: return frontend::Compound{frontend::Compound::Kind::Slice, parts, {"start", "stop", "step"}};
    case Kind::Attribute: return attribute(parts[0], node.text);
    case Kind::Subscript: return subscript(parts[0], parts[1]);
    case Kind::Binary: return binary(node.op, parts[0], parts[1]);
    case Kind::Unary: {
      if (node.op == Operator::Not) return Value::boolean(!truth(parts[0]));
      Value result = evaluator->unary(node.op, unboxed(parts[0]));
      return is_a(parts[0], "constexpr") ? make<Boxed>("constexpr", result) : result;
    }
    case Kind::Field:
      if (!node.text.empty()) parts[0] = call_native(*this, node.text == "s" ? "str" : "repr", {parts[0]});
      return Value::string(format(*this, parts[0], node.children[1] ? text_of(parts[1]) : ""));
    case Kind::Formatted: return call_native(*this, "str.join", {Value::string(""), Value::tuple(std::move(parts))});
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
  if (node.kind == Kind::Set) return call_native(*this, "set", {make<List>(evaluate_parts(node))});
  Value dict = make<Dict>();
  for (const Node* item : node.children) {
    Value pairs = item->kind == Kind::Tuple ? make<List>(std::vector{evaluate(*item)}) : evaluate((*item)[0]);
    if (item->kind == Kind::Keyword && !as<Dict>(pairs)) needs_python("'**' on this ", type_name(pairs));
    call_native(*this, "dict.update", {dict, pairs});
  }
  return dict;
}

std::vector<Value> Interpreter::evaluate_parts(const Node& node) {
  std::vector<Value> parts;
  for (const Node* part : node.children)
    if (part && part->kind == Kind::Starred &&
        (node.kind == Kind::Tuple || node.kind == Kind::List || node.kind == Kind::Set))
      for (Value& item : iterate(evaluate((*part)[0]))) parts.push_back(std::move(item));
    else
      parts.push_back(part ? evaluate(*part) : Value());
  return parts;
}

std::optional<Value> Interpreter::find_variable(Module& module, const Value& scope, const std::string& name) {
  Scope& owner = module.owner_of(name, scope);
  if (auto found = owner.variables.find(name); found != owner.variables.end()) return modules.resolved(found->second);
  if (owner.type == "call") reject("'", name, "' has no value yet");
  return owner.type == "class" ? find_variable(module, {}, name) : std::nullopt;
}

Value Interpreter::look_up(const Node& name) {
  std::optional<Value> value = find_variable(frame_->module, frame_->scope, name_of(name));
  if (!value) value = find_python_builtin(name_of(name));
  if (value) return known(*value);
  known(frame_->module.wildcard);
  reject("'", name_of(name), "' is not defined");
}

Value Interpreter::make_function(const Node& node) {
  std::vector<Value> parts{closure()};
  modules.enclose(parts[0]);
  for (const Node* parameter : std::span(node.children).subspan(2))
    parts.push_back(parameter->children[1] ? attempt((*parameter)[1]) : Value::Unset{});
  return make<Function>(frame_->module, node, std::move(parts));
}

Value Interpreter::evaluate_call(const Node& node) {
  Value callee = evaluate(node[0]);
  // A kernel can still be compiled if its decorators have arguments that only Python could resolve.
  bool defers =
      as<Native>(callee) && !as<Native>(callee)->entry.run && as<Native>(callee)->entry.name != "triton.Config";
  auto argument = [&](const Node& item) { return defers ? attempt(item) : evaluate(item); };
  Arguments arguments;
  for (const Node* item : std::span(node.children).subspan(1))
    if (item->kind == Kind::Starred)
      for (Value& value : iterate(evaluate((*item)[0]))) arguments.positional.push_back(std::move(value));
    else if (item->kind != Kind::Keyword)
      arguments.positional.push_back(argument(*item));
  for (const Node* item : node.children)
    if (item->kind == Kind::Keyword && !item->text.empty())
      arguments.named.emplace_back(item->text, argument((*item)[0]));
    else if (item->kind == Kind::Keyword)
      for (auto& entry : entries_of(evaluate((*item)[0]))) arguments.named.push_back(std::move(entry));
  frame_->span = node.span;
  return call(callee, std::move(arguments));
}

}  // namespace tegula::standalone
