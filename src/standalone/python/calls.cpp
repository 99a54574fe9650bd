#include <utility>

#include "frontend/builtins/builtin.h"
#include "standalone/python/interpreter.h"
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
  for (std::string_view usual = "/"; !parameters.empty();) {
    std::string_view word = parameters.substr(0, parameters.find(' '));
    parameters.remove_prefix(std::min(word.size() + 1, parameters.size()));
    size_t marks = word.find_first_not_of("*/");
    if (marks < word.size())
      formals.push_back({word.substr(marks, word.find('?')), marks ? word.substr(0, marks) : usual});
    if (word.find('?') != word.npos)
      formals.back().fallback = word.ends_with('?') ? Value::Unset{} : Value::integer(word.back() - '0');
    if (marks > 0) usual = word == "/" ? "" : "=";
  }
  return formals;
}

std::vector<Value> match(std::string_view callee, std::span<const Formal> formals, Arguments arguments) {
  std::vector<std::optional<Value>> given(formals.size());
  auto next = arguments.positional.begin(), end = arguments.positional.end();
  Dict* surplus = nullptr;
  for (size_t i = 0; i < formals.size(); ++i) {
    if ((formals[i].mark.empty() || formals[i].mark == "/") && next != end) given[i] = *next++;
    if (formals[i].mark == "*") given[i] = Value::tuple(std::vector(std::exchange(next, end), end));
    if (formals[i].mark == "**") surplus = as<Dict>(*(given[i] = make<Dict>()));
  }
  if (next != end) reject(callee, " cannot take ", arguments.positional.size(), " positional arguments");
  std::set<std::string_view> names;
  for (auto& [name, value] : arguments.named) {
    size_t i = 0;
    while (i < formals.size() && (formals[i].name != name || !(formals[i].mark.empty() || formals[i].mark == "="))) ++i;
    if (!names.insert(name).second || (i == formals.size() ? !surplus : given[i].has_value()))
      reject(callee, " got an unexpected or repeated argument '", name, "'");
    if (i < formals.size())
      given[i] = std::move(value);
    else
      surplus->held.insert(surplus->held.end(), {Value::string(name), value});
  }
  std::vector<Value> values;
  for (size_t i = 0; i < formals.size(); ++i) {
    if (!given[i] && !formals[i].fallback) reject(callee, " is missing the argument '", formals[i].name, "'");
    values.push_back(given[i] ? *given[i] : *formals[i].fallback);
  }
  return values;
}

Value decorate(const Value& settings, const Value& inner) {
  if (is_a(settings, "jit") ? !as<Function>(known(inner)) || as<Function>(inner)->node.text.empty()
                            : !as<Decorated>(inner))
    reject("@", type_name(settings), " cannot decorate this ", type_name(inner));
  return make<Decorated>(settings, inner);
}

}  // namespace

void Interpreter::spend(int64_t steps) {
  steps_left -= steps;
  if (steps_left < 0) needs_python("this: it takes too many steps");
  if (stack_is_low()) needs_python("this: it is nested too deeply");
}

frontend::SourceError Interpreter::located(const Error& error) const {
  if (const auto* placed = dynamic_cast<const frontend::SourceError*>(&error)) return *placed;
  return {error.kind(), frame_->module.syntax.quote(frame_->span, concat("error: ", error.what()))};
}

void Interpreter::in_frame(Frame& frame, const std::function<void()>& body) {
  if (depth_ == limits::call_depth) reject("calls are nested over ", limits::call_depth, " deep");
  auto leave = [&](Frame*) { frame_ = frame.caller, --depth_; };
  std::unique_ptr<Frame, decltype(leave)> entered(&frame, leave);
  frame.caller = std::exchange(frame_, &frame);
  ++depth_;
  modules.interrupted.clear();
  try {
    body();
  } catch (const Error& error) {
    modules.interrupted.push_back(frame.scope);
    throw located(error);
  }
}

Value Interpreter::make_generator(Value code, Frame frame) {
  modules.enclose(frame.scope);
  std::vector<Value> held{std::move(code), frame.scope};
  return make<Iterator>(held, [frame = std::move(frame)](Interpreter& in, Values) mutable { return in.resume(frame); });
}

Value Interpreter::invoke(const Value& callee, Arguments arguments) {
  const Function& function = *as<Function>(callee);
  std::vector<Formal> formals;
  for (const Node* parameter : function.parameters()) {
    const Value& fallback = function.default_of(formals.size());
    formals.push_back({function.module.syntax.names[parameter->slot], parameter->text});
    if (parameter->children[1]) formals.back().fallback = fallback;
  }
  bool is_lambda = function.node.text.empty();
  std::vector<Value> values = match(is_lambda ? "the lambda" : function.node.text, formals, std::move(arguments));
  const Effects& effects = function.module.effects_of(function.node);
  Frame frame{function.module, make<Scope>("call", function.closure(), &effects), {{&function.node[0]}}};
  for (size_t i = 0; i < values.size(); ++i)
    as<Scope>(frame.scope)->variables[std::string(formals[i].name)] = values[i];
  spend(std::ssize(values));
  if (is_lambda && effects.yields) needs_python("a 'yield' in a lambda");
  if (is_lambda) return evaluate_in(function.module, frame.scope, function.node[0]);
  return effects.yields ? make_generator(callee, std::move(frame)) : (resume(frame), frame.result);
}

Value Interpreter::call(const Value& callee, Arguments arguments) {
  spend(static_cast<int64_t>(1 + arguments.positional.size() + arguments.named.size()));
  if (is_a(callee, "constexpr")) return call(unwrapped(callee), std::move(arguments));
  if (as<Function>(callee)) return invoke(callee, std::move(arguments));
  if (const Native* native = as<Native>(callee)) {
    arguments.positional.insert(arguments.positional.begin(), native->held.begin(), native->held.end());
    const auto& [name, parameters, run] = native->entry;
    std::vector<Formal> formals = formals_of(parameters);
    std::vector<Value> values = match(name, formals, std::move(arguments));
    if (run) return run(*this, values);
    NamedValues fields;
    for (const Value& value : values)
      fields.emplace_back(formals[fields.size()].name, is_given(value) ? value : Value());
    Value record = make<Record>(std::string(name.substr(name.rfind('.') + 1)), fields);
    return is_a(record, "jit") && is_given(values[0]) ? decorate(record, values[0]) : record;
  }
  if (is_among(type_name(callee), " autotune heuristics jit "))
    return decorate(callee, match("the decorator", formals_of("fn"), arguments)[0]);
  if (const Library* library = as<Library>(callee)) needs_python("a call of '", library->path, "'");
  if (callee.object()) needs_python("a call of this ", type_name(callee));
  std::string_view name = callee.builtin() ? std::string_view(callee.builtin()->name) : "";
  if (name == "tuple") return call(*find_native(name), std::move(arguments));
  if (name == "constexpr") return make<Boxed>("constexpr", unwrapped(match(name, formals_of("/ value"), arguments)[0]));
  for (Value& value : arguments.positional) value = frozen(value);
  for (auto& [keyword, value] : arguments.named) value = frozen(value);
  Value result = thawed(evaluator->call(callee, std::move(arguments)));
  if (result.tensor()) reject("only a jit function can compute with tensors");
  return result;
}

std::optional<Value> find_native(std::string_view name, std::vector<Value> bound) {
  static const auto entries = [] {
    std::unordered_map<std::string_view, const NativeEntry*> all;
    for (auto table : {python_builtins, container_methods, iterator_functions, text_functions, library_functions})
      for (const NativeEntry& entry : table) all[entry.name] = &entry;
    return all;
  }();
  auto found = entries.find(name);
  return found == entries.end() ? std::nullopt : std::optional(make<Native>(*found->second, std::move(bound)));
}

Value call_native(Interpreter& in, std::string_view name, std::vector<Value> arguments) {
  return in.call(*find_native(name), {std::move(arguments)});
}

}  // namespace tegula::standalone
