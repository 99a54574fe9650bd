#include <algorithm>
#include <utility>

#include "standalone/python/interpreter.h"

namespace tegula::standalone {

using Kind = Node::Kind;

bool Interpreter::run_statement(Module& module, const Node& statement) try {
  Frame frame{module, {}, {{&statement}}};
  if (resume(frame)) reject("'yield' is outside any function");
  return true;
} catch (const Error& error) {
  modules.put_in_doubt(module, {}, statement, error);
  return false;
}

std::optional<Value> Interpreter::resume(Frame& frame) {
  std::optional<Value> yielded;
  std::vector<Task>& tasks = frame.tasks;
  in_frame(frame, [&] {
    while (!yielded && !tasks.empty()) try {
        yielded = advance(tasks.back());
      } catch (const ImportError&) {
        // No other error is handled. It may be ours alone, so which way Python goes is not known.
        while (!tasks.empty() && tasks.back().node->kind != Kind::Try) tasks.pop_back();
        if (tasks.empty() || tasks.back().progress++ != 1 || tasks.back().node->children.size() != 4) throw;
        tasks.push_back({tasks.back().node->children[3]});
      }
  });
  return yielded;
}

std::optional<Value> Interpreter::advance(Task& task) {
  std::vector<Task>& tasks = frame_->tasks;
  const Node& node = *task.node;
  auto begin = [&](const Node* part) { return part ? tasks.push_back({part}) : void(), std::nullopt; };
  auto end_with = [&](const Node* part) { return tasks.pop_back(), begin(part); };
  auto next_of = [&](const Node& iterable) {
    if (task.items.is_none()) task.items = iterator(evaluate(iterable));
    frame_->span = iterable.span;
    return next(task.items);
  };
  frame_->span = node.span;
  spend();
  switch (node.kind) {
    case Kind::Block: return task.progress < node.children.size() ? begin(&node[task.progress++]) : end_with(nullptr);
    case Kind::If: return end_with(node.children[truth(evaluate(node[0])) ? 1 : 2]);
    case Kind::While: return truth(evaluate(node[0])) ? begin(&node[1]) : end_with(node.children[2]);
    case Kind::For: {
      std::optional<Value> item = next_of(node[1]);
      return item ? (assign(node[0], *item), begin(&node[2])) : end_with(node.children[3]);
    }
    case Kind::Comprehension: {
      const Node& clause = node[task.progress];
      std::optional<Value> item = next_of(clause[1]);
      if (!item) return end_with(nullptr);
      assign(clause[0], *item);
      for (const Node* condition : std::span(clause.children).subspan(2))
        if (!truth(evaluate(*condition))) return std::nullopt;
      if (&clause == node.children.back()) return evaluate(node[0]);
      return tasks.push_back({&node, task.progress + 1}), std::nullopt;
    }
    case Kind::Try: return task.progress < 2 ? begin(node.children[task.progress++]) : end_with(node.children[2]);
    case Kind::Yield: {
      for (const Task& outer : tasks)
        if (outer.node->kind == Kind::Try) needs_python("a 'yield' inside 'try'");
      if (!node.children[0] || node[0].kind != Kind::Starred) return tasks.pop_back(), evaluate_parts(node)[0];
      std::optional<Value> item = next_of(node[0][0]);
      return item ? item : end_with(nullptr);
    }
    case Kind::Expression:
      if (node[0].kind == Kind::Unsupported && !node[0].children.empty() && node[0][0].kind == Kind::Yield)
        return end_with(&node[0][0]);
      return evaluate(node[0]), end_with(nullptr);
    case Kind::Unsupported:
      if (node.children.empty() || node[0].kind == Kind::Opaque) needs_python(node.text);
      return end_with(&node[0]);
    default: return tasks.pop_back(), execute(node), std::nullopt;
  }
}

void Interpreter::execute(const Node& node) {
  switch (node.kind) {
    case Kind::Assign: {
      Value value = evaluate(*node.children.back());
      for (size_t i = 0; i + 1 < node.children.size(); ++i) assign(node[i], value);
      return;
    }
    case Kind::Update: return execute_update(node);
    case Kind::Annotated: return node.children[2] ? assign(node[0], evaluate(node[2])) : void();
    case Kind::Return: frame_->result = evaluate_parts(node)[0]; [[fallthrough]];
    case Kind::Break:
    case Kind::Continue: return leave(node);
    case Kind::Assert:
      if (truth(evaluate(node[0]))) return;
      reject("AssertionError: ", node.children[1] ? format(*this, evaluate(node[1])) : "this does not hold");
    case Kind::Delete:
      if (node[0].kind == Kind::Subscript) {
        std::vector<Value> operands = evaluate_parts(node[0]);
        return void(call(attribute(operands[0], "pop"), {{operands[1]}}));
      }
      if (node[0].kind != Kind::Name) needs_python("this 'del'");
      if (frame_->module.owner_of(name_of(node[0]), frame_->scope).variables.erase(name_of(node[0]))) return;
      reject("'", name_of(node[0]), "' is not defined");
    case Kind::Def:
    case Kind::Class: {
      std::vector<Value> decorators = evaluate_parts(node[1]);
      Value value = node.kind == Kind::Def ? make_function(node) : make_class(node);
      for (size_t i = decorators.size(); i-- > 0;) {
        frame_->span = node[1][i].span;
        value = call(decorators[i], {{value}});
      }
      return bind(node.text, std::move(value));
    }
    case Kind::Import: return execute_import(node);
    case Kind::Global:
    case Kind::Nonlocal: return;  // The scope knows of them.
    case Kind::Raise: reject("this raises an exception");
    default: needs_python("'with'");
  }
}

void Interpreter::leave(const Node& exit) {
  for (std::vector<Task>& tasks = frame_->tasks; !tasks.empty(); tasks.pop_back()) {
    const Node& node = *tasks.back().node;
    if (node.kind == Kind::Try && node.children[2]) needs_python("an exit through 'finally'");
    if (exit.kind != Kind::Return && (node.kind == Kind::For || node.kind == Kind::While))
      return exit.kind == Kind::Break ? tasks.pop_back() : void();
  }
  if (exit.kind != Kind::Return || !is_a(frame_->scope, "call")) reject("this is outside any loop or function");
}

bool Interpreter::is_trying() const {
  for (const Frame* frame = frame_; frame; frame = frame->caller)
    for (const Task& task : frame->tasks)
      if (task.node->kind == Kind::Try && task.progress == 1) return true;
  return false;
}

void Interpreter::execute_import(const Node& node) {
  Module& module = frame_->module;
  bool is_tried = is_trying();
  for (const Node* alias : node.children) {
    frame_->span = alias->span;
    const std::string &path = node.text.empty() ? alias->text : node.text, name = bound_name(module.syntax, *alias);
    Value origin = modules.import(module, path);
    if (is_tried && as<Library>(origin) && !is_known_library(as<Library>(origin)->path))
      needs_python("whether '", path, "' can be imported");
    auto take = [&](const std::string& wanted) -> Value {
      try {
        if (std::optional<Value> member = find_own_attribute(origin, wanted)) return *member;
        throw ImportError(ErrorKind::Kernel, concat("cannot import '", wanted, "' from '", path, "'"));
      } catch (const Error& error) {
        return is_tried ? throw : Value::unset(located(error).what());
      }
    };
    if (node.text.empty()) {
      bind(name, alias->children[0] ? origin : modules.import(module, name));
    } else if (name != "*") {
      bind(name, as<Neighbor>(origin) && !is_tried ? modules.take(origin, module, *alias) : take(alias->text));
    } else if (Module* source = as<Neighbor>(origin) ? modules.open(*as<Neighbor>(origin)) : nullptr;
               source && source != &module) {
      auto& offered = source->scope.variables;
      if (offered.contains("__all__"))
        for (const Value& listed : iterate(offered["__all__"])) bind(text_of(listed), take(text_of(listed)));
      else
        for (const auto& [variable, value] : offered)
          if (!variable.starts_with('_')) bind(variable, value);
      if (source->wildcard.unset()) module.wildcard = source->wildcard;
    } else {
      // These have functions of their own under the names of builtins.
      for (const char* hidden : {"abs", "all", "any", "divmod", "max", "min", "pow", "round", "sum"})
        if (is_among(path, hidden == std::string_view("pow") ? " math numpy torch " : " numpy torch "))
          bind(hidden, take(hidden));
      needs_python("the names that '", path, "' exports");
    }
  }
}

void Interpreter::execute_update(const Node& node) {
  const Node& target = node[0];
  std::vector<Value> operands = evaluate_parts(target);
  Value value = target.kind == Kind::Subscript   ? subscript(operands[0], operands[1])
                : target.kind == Kind::Attribute ? attribute(operands[0], target.text)
                                                 : evaluate(target);
  Value operand = evaluate(node[1]);
  frame_->span = node.span;
  if (as<List>(value) && node.op == Operator::Add && !as<Boxed>(operand))
    call_native(*this, "list.extend", {value, operand});
  else if (node.op == Operator::Or && (as<Dict>(value) || (is_a(value, "set") && as<Set>(operand))))
    call(attribute(value, "update"), {{operand}});
  else if (as<List>(value))
    needs_python("this change of a list");
  else
    value = binary(node.op, value, operand);
  store(target, operands, value);
}

Value Interpreter::make_class(const Node& node) {
  bool enumerates = node.children.size() > 2;
  Value base = node.children.size() == 3 && node[2].kind != Kind::Keyword ? evaluate(node[2]) : Value();
  if (enumerates && !(as<Library>(base) && as<Library>(base)->path == "enum.IntEnum"))
    needs_python("the class '", node.text, "'");
  Frame body{frame_->module, make<Scope>("class", closure(), &frame_->module.effects_of(node)), {{&node[0]}}};
  if (resume(body)) reject("'yield' is outside any function");
  NamedValues members{{"__name__", Value::string(node.text)}};
  for (auto [name, value] : as<Scope>(body.scope)->variables) {
    // Python renames or interprets these.
    if (name.starts_with(enumerates ? "_" : "__") && !as<Function>(value)) continue;
    if (enumerates && type_name(value) != "function") {
      if (type_name(value) != "int") needs_python("the member '", name, "', which is no integer");
      value = make<Boxed>("IntEnum", value);
    }
    members.emplace_back(name, value);
  }
  return make<Record>(enumerates ? "enumeration" : "class", members);
}

void Interpreter::bind(const std::string& name, Value value) {
  frame_->module.owner_of(name, frame_->scope).variables[name] = std::move(value);
}

void Interpreter::store(const Node& target, Values operands, const Value& value) {
  frame_->span = target.span;
  if (target.kind == Kind::Name) return bind(name_of(target), value);
  if (target.kind == Kind::Subscript) return set_item(operands[0], operands[1], value);
  if (target.kind != Kind::Attribute) reject("this cannot be assigned to");
  if (!is_among(type_name(operands[0]), " class Config ") || !as<Record>(operands[0])->find(target.text))
    needs_python("this assignment");
  (*as<Record>(operands[0]))[target.text] = value;
}

void Interpreter::assign(const Node& target, const Value& value) {
  if (target.kind != Kind::Tuple && target.kind != Kind::List) return store(target, evaluate_parts(target), value);
  frame_->span = target.span;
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
