#include "standalone/file_host.h"

#include <cstdio>

#include "frontend/builtins/builtin.h"

namespace tegula::standalone {
namespace {

const Function& function_of(const frontend::Object& jit_function) {
  return *as<Function>(static_cast<const Decorated&>(jit_function).inner());
}

/// Triton lets a `constexpr` or a function stand in for a local of its name, and none of these.
bool is_plain(const Value& value) { return value.is_none() || value.number() || value.string() || value.type(); }

bool assigns(const Function& function, std::string_view name) {
  const frontend::Definition& syntax = function.module.syntax;
  std::vector<bool> assigned(syntax.names.size());
  frontend::find_assigned_names(function.node, assigned);
  return assigned[syntax.slots.at(std::string(name))];
}

}  // namespace

FileHost::FileHost(Modules& modules)
    : outside_kernels_(*this, modules.settings, scratch_), interpreter(modules, outside_kernels_) {}

frontend::Source FileHost::source(const frontend::Object& jit_function) {
  const Function& function = function_of(jit_function);
  const frontend::Definition& syntax = function.module.syntax;
  auto [line, column] = syntax.position(function.node.span.begin);
  // Whole lines, less the first one's indentation, as Python hands them over.
  std::string_view file = syntax.source.text;
  size_t begin = function.node.span.begin - (column - 1);
  std::string_view indentation = file.substr(begin, column - 1);
  frontend::Source source{"", syntax.source.file, line};
  while (begin < function.node.span.end) {
    std::string_view text = file.substr(begin, std::min(file.find('\n', begin), file.size() - 1) + 1 - begin);
    source.text += text.substr(text.starts_with(indentation) ? indentation.size() : 0);
    begin += text.size();
  }
  return source;
}

std::optional<Value> FileHost::global(const frontend::Object& jit_function, std::string_view name) {
  const Function& function = function_of(jit_function);
  std::optional<Value> value = interpreter.find_variable(function.module, function.closure(), std::string(name));
  if (value && is_plain(*value) && assigns(function, name))
    reject("'", name, "' has no value here; the function assigns to it, so it is not the global of that name");
  if (!value && (frontend::find_builtin(concat("python.", name)) || find_native(name))) return std::nullopt;
  if (!value && !function.module.wildcard.unset()) return std::nullopt;
  try {
    return interpreter.frozen(value.value_or(function.module.wildcard));
  } catch (const frontend::SourceError& error) {
    throw frontend::SourceError(error.kind(), concat(error.what(), "\nnote: '", name, "' depends on this"));
  }
}

Value FileHost::default_argument(const frontend::Object& jit_function, std::string_view parameter) {
  const Function& function = function_of(jit_function);
  size_t index = 0;
  while (function.module.syntax.names[function.parameters()[index]->slot] != parameter) ++index;
  return interpreter.frozen(function.default_of(index));
}

std::optional<Value> FileHost::builtin(std::string_view name) { return find_python_builtin(name); }

std::optional<Value> FileHost::attribute(frontend::Evaluator& evaluator, const Value& owner, std::string_view name) {
  interpreter.evaluator = &evaluator;
  std::optional<Value> found = interpreter.find_own_attribute(interpreter.thawed(owner), name);
  return found ? std::optional(interpreter.frozen(*found)) : std::nullopt;
}

Value FileHost::call(frontend::Evaluator& evaluator, const Value& callee, const Arguments& arguments) {
  interpreter.evaluator = &evaluator;
  Arguments given = arguments;
  std::string_view name = as<Native>(callee) ? as<Native>(callee)->entry.name : "";
  // The evaluator spells functions and modules in its messages, where Python has addresses and paths.
  if (name == "str" && given.positional.size() == 1 &&
      is_among(type_name(given.positional[0]), " JITFunction KernelInterface class enumeration function module "))
    return Value::string(describe(interpreter, given.positional[0]));
  // To a kernel a constant is also a `constexpr`, and a tensor is one even if its value is known.
  if (name == "isinstance" && given.positional.size() == 2) {
    Value answer = interpreter.call(callee, given);
    Value& value = given.positional[0];
    if (interpreter.truth(answer) || !(value.number() || value.string())) return answer;
    value = make<Boxed>("constexpr", value);
  }
  for (Value& value : given.positional) value = interpreter.thawed(value);
  for (auto& [keyword, value] : given.named) value = interpreter.thawed(value);
  return interpreter.frozen(interpreter.call(callee, std::move(given)));
}

Value FileHost::apply(frontend::Evaluator& evaluator, Operator op, std::span<const Value> operands) {
  interpreter.evaluator = &evaluator;
  if (op == Operator::Not) return Value::boolean(!interpreter.truth(operands[0]));
  if (operands.size() == 1) reject("'", spelling(op), "' is not defined on this ", type_name(operands[0]));
  // A launch has one kind of dtype, so this one may have been PyTorch's in Python.
  if ((operands[0].type() && is_a(operands[1], "torch.dtype")) ||
      (operands[1].type() && is_a(operands[0], "torch.dtype")))
    needs_python("a comparison with a dtype of PyTorch's in a kernel; use the language's, such as tl.float16");
  return interpreter.frozen(interpreter.binary(op, interpreter.thawed(operands[0]), interpreter.thawed(operands[1])));
}

void FileHost::print(std::string_view text) {
  std::fwrite(text.data(), 1, text.size(), stdout);
  std::fflush(stdout);
}

}  // namespace tegula::standalone
