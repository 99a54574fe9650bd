#include <algorithm>

#include "frontend/builtins/builtin.h"
#include "standalone/python/effects.h"
#include "standalone/python/modules.h"
#include "standalone/python/natives.h"

namespace tegula::standalone {

using Kind = Node::Kind;

void Interpreter::run_statement(Module& module, const Node& statement) {
  in_frame({module}, [&] {
    if (execute(statement) != Flow::Next) reject("this statement is outside any loop or function");
    return Value();
  });
}

Interpreter::Flow Interpreter::execute(const Node& node) {
  frame_->span = node.span;
  spend();
  switch (node.kind) {
    case Kind::Block:
      for (const Node* statement : node.children)
        if (Flow flow = execute(*statement); flow != Flow::Next) return flow;
      break;
    case Kind::Expression: evaluate(node[0]); break;
    case Kind::Assign: {
      Value value = evaluate(*node.children.back());
      for (size_t i = 0; i + 1 < node.children.size(); ++i) assign(node[i], value);
      break;
    }
    case Kind::Update: execute_update(node); break;
    case Kind::Annotated:
      if (node.children[2]) assign(node[0], evaluate(node[2]));
      break;
    case Kind::If:
      if (const Node* side = node.children[truth(evaluate(node[0])) ? 1 : 2]) return execute(*side);
      break;
    case Kind::For:
    case Kind::While: return execute_loop(node);
    case Kind::Return:
      if (!frame_->is_generator && node.children[0]) frame_->result = evaluate(node[0]);
      return Flow::Return;
    case Kind::Break: return Flow::Break;
    case Kind::Continue: return Flow::Continue;
    case Kind::Assert:
      if (!truth(evaluate(node[0])))
        reject("AssertionError: ", node.children[1] ? to_text(*this, evaluate(node[1])) : "this does not hold");
      break;
    case Kind::Delete:
      if (node[0].kind == Kind::Subscript)
        call(attribute(evaluate(node[0][0]), "pop"), {{evaluate(node[0][1])}});
      else if (node[0].kind != Kind::Name || scope().variables.erase(name_of(node[0])) == 0)
        needs_python("this 'del'");
      break;
    case Kind::Raise: reject("this raises an exception");
    case Kind::Unsupported:
      if (node.children.empty() || node[0].kind == Kind::Opaque) needs_python(node.text);
      return execute_host_code(node[0]);
    default: needs_python("'with'");
  }
  return Flow::Next;
}

Interpreter::Flow Interpreter::execute_host_code(const Node& node) {
  if (node.kind == Kind::Try) return execute_try(node);
  if (node.kind == Kind::Import) {
    execute_import(node);
  } else if (node.kind == Kind::Def || node.kind == Kind::Class) {
    define(node);
  } else {
    for (const Node* name : node.children) {
      Scope* owner = node.kind == Kind::Global ? nullptr : scope().outer();
      while (owner && !owner->variables.contains(name_of(*name))) owner = owner->outer();
      scope().declared[name_of(*name)] = owner ? owner : &frame_->module.scope;
    }
  }
  return Flow::Next;
}

Interpreter::Flow Interpreter::execute_loop(const Node& node) {
  bool counted = node.kind == Kind::For;
  Value sequence = counted ? evaluate(node[1]) : Value();
  // A list may grow while it is walked.
  if (counted && !as<List>(sequence)) sequence = make<List>(iterate(sequence));
  for (size_t i = 0; counted ? i < as<List>(sequence)->parts().size() : truth(evaluate(node[0])); ++i) {
    if (counted) assign(node[0], Value(as<List>(sequence)->parts()[i]));
    Flow flow = execute(node[counted ? 2 : 1]);
    if (flow == Flow::Return) return flow;
    if (flow == Flow::Break) return Flow::Next;
  }
  return node.children.back() ? execute(*node.children.back()) : Flow::Next;
}

/// Only a failed import is handled. Any other error may be ours alone, so which way Python goes is not known.
Interpreter::Flow Interpreter::execute_try(const Node& node) {
  const Node* sequel = node.children[1];
  Flow flow = Flow::Next;
  int tries = frame_->tries++;
  try {
    flow = execute(node[0]);
  } catch (const ImportError&) {
    if (node.children.size() != 4) throw;
    sequel = node.children[3];
  }
  frame_->tries = tries;
  if (sequel && flow == Flow::Next) flow = execute(*sequel);
  Flow last = node.children[2] ? execute(node[2]) : Flow::Next;
  return last == Flow::Next ? flow : last;
}

void Interpreter::execute_import(const Node& node) {
  Module& module = frame_->module;
  auto import = [&](std::string_view path) {
    Value imported = modules.import(module, path);
    Library* library = as<Library>(imported);
    if (library && frame_->tries > 0 && !is_known_library(library->path))
      needs_python("whether '", path, "' can be imported");
    return imported;
  };
  for (const Node* alias : node.children) {
    frame_->span = alias->span;
    std::string name = bound_name(module.syntax, *alias);
    if (node.text.empty()) {
      Value imported = import(alias->text);
      bind(name, alias->children[0] ? imported : modules.import(module, name));
      continue;
    }
    Value origin = import(node.text);
    auto take = [&] {
      std::optional<Value> member = find_own_attribute(origin, alias->text);
      if (!member) throw ImportError(concat("cannot import '", alias->text, "' from '", node.text, "'"));
      return *member;
    };
    if (name != "*") {
      bind(name, frame_->tries > 0      ? take()
                 : as<Neighbor>(origin) ? make<Deferred>(origin, module, *alias)
                                        : attempt(take));
      continue;
    }
    Module* source = as<Neighbor>(origin) ? modules.open(*as<Neighbor>(origin)) : nullptr;
    if (!source || source == &module) needs_python("the names that '", node.text, "' exports");
    auto& offered = source->scope.variables;
    if (offered.contains("__all__")) {
      for (const Value& listed : iterate(known(offered["__all__"])))
        bind(text_of(listed), attempt([&] { return attribute(origin, text_of(listed)); }));
    } else {
      for (const auto& [variable, value] : offered)
        if (!variable.starts_with('_')) bind(variable, value);
    }
    if (source->wildcard.unset()) module.wildcard = source->wildcard;
  }
}

void Interpreter::execute_update(const Node& node) {
  Value current = evaluate(node[0]);
  Value operand = evaluate(node[1]);
  frame_->span = node.span;
  if (!as<Thing>(current)) return assign(node[0], binary(node.op, current, operand));
  bool extends = as<List>(current) && node.op == Operator::Add;
  if (!extends && node.op != Operator::Or) needs_python("this change of a ", type_name(current));
  call(attribute(current, extends ? "extend" : "update"), {{operand}});
}

Value Interpreter::make_class(const Node& node) {
  for (const Node* base : std::span(node.children).subspan(2)) {
    // The members of an IntEnum are integers to a kernel.
    Value value = base->kind == Kind::Keyword ? Value() : evaluate(*base);
    Library* library = as<Library>(value);
    if (!library || library->path != "enum.IntEnum") needs_python("the class '", node.text, "'");
  }
  Value outer = std::exchange(frame_->scope, make<Scope>(Scope::Kind::Class, frame_->scope));
  execute(node[0]);
  NamedValues members(scope().variables.begin(), scope().variables.end());
  members.emplace_back("__name__", Value::string(node.text));
  frame_->scope = std::move(outer);
  return make<Record>("class", members);
}

void Interpreter::define(const Node& node) {
  std::vector<Value> decorators = evaluate_items(node[1].children);
  Value value = node.kind == Kind::Def ? make_function(node) : make_class(node);
  for (size_t i = decorators.size(); i-- > 0;) {
    frame_->span = node[1][i].span;
    value = call(decorators[i], {{value}});
  }
  bind(node.text, std::move(value));
}

void Interpreter::bind(const std::string& name, Value value) {
  auto declared = scope().declared.find(name);
  (declared == scope().declared.end() ? scope() : *declared->second).variables[name] = std::move(value);
}

void Interpreter::assign(const Node& target, const Value& value) {
  if (target.kind == Kind::Name) return bind(name_of(target), value);
  if (target.kind == Kind::Subscript) {
    Value owner = evaluate(target[0]);
    return set_item(owner, evaluate(target[1]), value);
  }
  if (target.kind == Kind::Attribute) {
    Value owner = evaluate(target[0]);
    frame_->span = target.span;
    Record* record = as<Record>(owner);
    if (!record || record->type == "array" || !record->find(target.text)) needs_python("this assignment");
    (*record)[target.text] = value;
    return;
  }
  frame_->span = target.span;
  if (target.kind != Kind::Tuple && target.kind != Kind::List) reject("this cannot be assigned to");
  std::vector<Value> items = iterate(value);
  size_t count = target.children.size();
  size_t star = std::ranges::find(target.children, Kind::Starred, &Node::kind) - target.children.begin();
  if (star < count ? items.size() + 1 < count : items.size() != count)
    reject("cannot unpack ", items.size(), " values into ", count, " names");
  auto next = items.begin();
  for (size_t i = 0; i < count; ++i) {
    auto first = std::exchange(next, i == star ? items.end() - static_cast<ptrdiff_t>(count - i - 1) : next + 1);
    assign(i == star ? target[i][0] : target[i], i == star ? make<List>(std::vector(first, next)) : *first);
  }
}

}  // namespace tegula::standalone
