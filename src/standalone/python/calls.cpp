#include <algorithm>
#include <utility>

#include "frontend/builtins/builtin.h"
#include "standalone/python/modules.h"
#include "standalone/python/natives.h"
#include "support/limits.h"
#include "support/stack.h"

namespace tegula::standalone {
namespace {

struct Formal {
  std::string_view name;
  std::string_view mark;  ///< As in a `Parameter` node.
  std::optional<Value> fallback;
};

std::vector<Formal> formals_of(std::string_view parameters) {
  std::vector<Formal> formals;
  for (bool follows_star = false; !parameters.empty();) {
    std::string_view word = parameters.substr(0, parameters.find(' '));
    parameters.remove_prefix(std::min(word.size() + 1, parameters.size()));
    size_t stars = word.find_first_not_of('*');
    formals.push_back({word.substr(stars, word.find('?')), follows_star && stars == 0 ? "=" : word.substr(0, stars)});
    if (word.ends_with('?')) formals.back().fallback = Value::Unset{};
    follows_star |= stars > 0;
  }
  return formals;
}

std::vector<Value> match(std::string_view callee, std::span<const Formal> formals, Arguments arguments) {
  std::vector<std::optional<Value>> given(formals.size());
  auto next = arguments.positional.begin();
  auto end = arguments.positional.end();
  Dict* surplus = nullptr;
  for (size_t i = 0; i < formals.size(); ++i) {
    if (formals[i].mark.empty() && next != end) given[i] = *next++;
    if (formals[i].mark == "*") given[i] = Value::tuple(std::vector(std::exchange(next, end), end));
    if (formals[i].mark == "**") surplus = as<Dict>(*(given[i] = make<Dict>()));
  }
  if (next != end) reject(callee, " cannot take ", arguments.positional.size(), " positional arguments");
  for (auto& [name, value] : arguments.named) {
    size_t i = 0;
    while (i < formals.size() && (formals[i].name != name || formals[i].mark.starts_with('*'))) ++i;
    if (i == formals.size() ? !surplus : given[i].has_value())
      reject(callee, " got an unexpected or repeated argument '", name, "'");
    if (i < formals.size())
      given[i] = std::move(value);
    else
      surplus->parts().insert(surplus->parts().end(), {Value::string(name), value});
  }
  std::vector<Value> values;
  for (size_t i = 0; i < formals.size(); ++i) {
    if (!given[i] && !formals[i].fallback) reject(callee, " is missing the argument '", formals[i].name, "'");
    values.push_back(given[i] ? *given[i] : *formals[i].fallback);
  }
  return values;
}

bool yields(Interpreter& interpreter, const Node& node) {
  interpreter.spend(0);
  return node.kind == Node::Kind::Yield ||
         (node.kind != Node::Kind::Def &&
          std::ranges::any_of(node.children, [&](const Node* part) { return part && yields(interpreter, *part); }));
}

}  // namespace

void Interpreter::spend(int64_t steps) {
  steps_left -= steps;
  if (steps_left < 0) needs_python("this: it takes too many steps");
  if (stack_is_low()) needs_python("this: it is nested too deeply");
}

Value Interpreter::in_frame(Frame frame, const std::function<Value()>& body) {
  if (depth_ == limits::call_depth) reject("calls are nested over ", limits::call_depth, " deep");
  struct Return {
    Interpreter& interpreter;
    Frame* caller;
    ~Return() {
      interpreter.frame_ = caller;
      --interpreter.depth_;
    }
  } restore{*this, std::exchange(frame_, &frame)};
  ++depth_;
  try {
    return body();
  } catch (const frontend::SourceError&) {
    throw;
  } catch (const Error& error) {
    throw frontend::SourceError(error.kind(), frame.module.syntax.quote(frame.span, concat("error: ", error.what())));
  }
}

Value Interpreter::invoke(const Function& function, Arguments arguments) {
  std::vector<Formal> formals;
  for (const Node* parameter : function.parameters()) {
    const Value& fallback = function.default_of(formals.size());
    formals.push_back({function.module.syntax.names[parameter->slot], parameter->text});
    if (parameter->children[1]) formals.back().fallback = fallback;
  }
  const Node& body = function.node[0];
  bool is_lambda = function.node.text.empty();
  std::vector<Value> values = match(is_lambda ? "the lambda" : function.node.text, formals, std::move(arguments));
  Frame frame{function.module, make<Scope>(Scope::Kind::Call, function.closure()), function.node.span};
  for (size_t i = 0; i < values.size(); ++i)
    as<Scope>(frame.scope)->variables[std::string(formals[i].name)] = values[i];
  spend((body.span.end - body.span.begin) / 256);
  // A generator runs to its end at once.
  frame.is_generator = !is_lambda && yields(*this, body);
  if (frame.is_generator) frame.result = make<List>();
  return in_frame(std::move(frame), [&] {
    if (is_lambda) return evaluate(body);
    execute(body);
    return frame_->result;
  });
}

Value Interpreter::call(const Value& callee, Arguments arguments) {
  spend(static_cast<int64_t>(1 + arguments.positional.size() + arguments.named.size()));
  if (const Function* function = as<Function>(callee)) return invoke(*function, std::move(arguments));
  if (Native* native = as<Native>(callee)) {
    arguments.positional.insert(arguments.positional.begin(), native->parts().begin(), native->parts().end());
    const NativeEntry& entry = native->entry;
    return entry.run(*this, match(entry.name, formals_of(entry.parameters), std::move(arguments)));
  }
  if (const Library* library = as<Library>(callee)) needs_python("a call of '", library->path, "'");
  if (callee.object()) needs_python("a call of this ", type_name(callee));
  if (callee.builtin() && callee.builtin()->name == "constexpr" && arguments.positional.size() == 1)
    return arguments.positional[0];
  for (Value& value : arguments.positional) value = frozen(value);
  for (auto& [name, value] : arguments.named) value = frozen(value);
  Value result = thawed(evaluator->call(callee, std::move(arguments)));
  if (result.tensor()) reject("only a jit function can compute with tensors");
  return result;
}

std::optional<Value> find_native(std::string_view name, std::vector<Value> bound) {
  static const auto entries = [] {
    std::unordered_map<std::string_view, const NativeEntry*> all;
    for (auto table : {python_builtins(), container_methods(), text_functions(), library_functions()})
      for (const NativeEntry& entry : table) all[entry.name] = &entry;
    return all;
  }();
  auto found = entries.find(name);
  return found == entries.end() ? std::nullopt : std::optional(make<Native>(*found->second, std::move(bound)));
}

}  // namespace tegula::standalone
