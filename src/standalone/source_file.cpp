#include "standalone/source_file.h"

#include <algorithm>
#include <cstdlib>

#include "frontend/builtins/builtin.h"
#include "standalone/file_host.h"
#include "standalone/program.h"

namespace tegula::standalone {
namespace {

/// A kernel's parameters are asked for before its target is known. They are taken from the first of these that has it.
const frontend::Settings usual_targets[] = {
    {.backend = "cuda", .architecture = 90}, {.backend = "cpu"}, {.backend = "hip", .architecture = 0x942}};

Value jit_function_of(Value kernel) {
  while (!kernel.object()->is_jit_function()) kernel = Value(as<Decorated>(kernel)->inner());
  return kernel;
}

const Function& function_of(const Value& kernel) {
  return *as<Function>(as<Decorated>(jit_function_of(kernel))->inner());
}

/// None if the file has no such variable.
Value variable(Modules& modules, const std::string& name) {
  auto& variables = modules.root().scope.variables;
  return variables.contains(name) ? modules.resolved(variables[name]) : Value();
}

/// As in a signature if the annotation names a type of the language, else as it is written.
std::string spell_annotation(Interpreter& in, const Function& function, const Node* annotation) {
  if (!annotation) return "";
  try {
    Value value = in.evaluate_in(function.module, function.closure(), *annotation);
    if (value.string()) return *value.string();
    if (value.builtin()) return value.builtin()->name;
    if (as<Library>(value)) return as<Library>(value)->path;
    if (const frontend::TensorType* type = value.type()) {
      std::string stars;
      frontend::DType dtype = type->dtype;
      for (; dtype.is_pointer(); dtype = dtype.pointee()) stars += dtype.is_const ? "*k" : "*";
      return concat(stars, dtype);
    }
  } catch (const Error&) {  // Such as `torch.Tensor | None`, which means nothing to a kernel.
  }
  return std::string(function.module.syntax.text(annotation->span));
}

std::vector<KernelParameter> parameters_of(Interpreter& in, const Value& kernel) {
  const Function& function = function_of(kernel);
  Record& settings = as<Decorated>(jit_function_of(kernel))->settings();
  std::vector<KernelParameter> parameters;
  for (const Node* node : function.parameters()) {
    size_t index = parameters.size();
    KernelParameter parameter{.name = function.module.syntax.names[node->slot]};
    auto is_listed = [&](std::string_view setting) {
      if (as<Iterator>(settings[setting])) needs_python("an iterator for '", setting, "'");
      auto has = [&](const Value& item) { return in.truth(in.binary(Operator::In, item, settings[setting])); };
      return is_given(settings[setting]) && (has(Value::string(parameter.name)) || has(Value::integer(index)));
    };
    parameter.specializes = !is_listed("do_not_specialize");
    parameter.specializes_on_alignment = !is_listed("do_not_specialize_on_alignment");
    std::string annotation = spell_annotation(in, function, node->children[0]);
    size_t stars = std::min(annotation.find_first_not_of("*k"), annotation.size());
    std::string type = annotation.substr(std::max(stars, annotation.rfind('.') + 1));
    parameter.is_constexpr = annotation.find("constexpr") != std::string::npos;
    parameter.is_const = type == "const" || annotation.starts_with("*k");
    parameter.annotation = frontend::parse_dtype(annotation.substr(0, stars) + (type == "bool" ? "u1" : type));
    // With a default that only Python could resolve, the launch must give the argument.
    if (!function.default_of(index).unset()) parameter.default_value = in.frozen(function.default_of(index));
    parameters.push_back(std::move(parameter));
  }
  return parameters;
}

std::string spell_parameters(Interpreter& in, const std::vector<KernelParameter>& parameters) {
  std::string text;
  for (const KernelParameter& parameter : parameters)
    text += concat(parameter.name, parameter.is_constexpr ? ": constexpr" : "",
                   parameter.annotation ? concat(": ", *parameter.annotation) : "",
                   parameter.default_value ? "=" + describe(in, *parameter.default_value) : "", ", ");
  return text;
}

std::vector<std::string> kernels_in(Program& program) {
  std::map<std::string, uint32_t> places;
  for (const frontend::Settings& target : usual_targets) {
    Module& module = program.modules_for(target).root();
    for (const auto& [name, value] : module.scope.variables)
      if (as<Decorated>(value) && &function_of(value).module == &module)
        places[name] = function_of(value).node.span.begin;
  }
  std::vector<std::string> names;
  for (const auto& [name, place] : places) names.push_back(name);
  std::ranges::stable_sort(names, {}, [&](const std::string& name) { return places[name]; });
  return names;
}

Modules& modules_defining(Program& program, const std::string& name) {
  for (const frontend::Settings& target : usual_targets)
    if (Modules& modules = program.modules_for(target); as<Decorated>(variable(modules, name))) return modules;
  known(variable(program.modules_for(usual_targets[0]), name));
  std::vector<std::string> names = kernels_in(program);
  fail(ErrorKind::Argument, program.name, " has no kernel '", name, "'; ",
       names.empty() ? "it defines no jit function" : "it has " + join(names, ", "));
}

}  // namespace

SourceFile SourceFile::open(const std::string& path) {
  auto program = std::make_shared<Program>();
  // The working folder may have changed by the time that a module is imported.
  std::unique_ptr<char, void (*)(void*)> absolute(realpath(path.c_str(), nullptr), std::free);
  program->root = absolute ? absolute.get() : path;
  program->name = path;
  program->sources.read(program->root, path);
  return SourceFile(std::move(program));
}

SourceFile SourceFile::parse(std::string text, std::string name) {
  auto program = std::make_shared<Program>();
  program->name = std::move(name);
  program->sources.add(program->root, std::move(text), program->name);
  return SourceFile(std::move(program));
}

std::vector<std::string> SourceFile::kernel_names() const {
  std::scoped_lock lock(program_->mutex);
  return kernels_in(*program_);
}

KernelDefinition SourceFile::kernel(std::string_view wanted) const {
  std::scoped_lock lock(program_->mutex);
  std::string name(wanted);
  FileHost host(modules_defining(*program_, name));
  Interpreter& in = host.interpreter;
  Value kernel = variable(in.modules, name);
  const Value& debug = as<Decorated>(jit_function_of(kernel))->settings()["debug"];
  KernelDefinition definition{.name = name,
                              .file = program_.get(),
                              .parameters = parameters_of(in, kernel),
                              .debug = is_given(debug) && in.truth(debug)};

  auto find = [name, expected = spell_parameters(in, definition.parameters)](Interpreter& in) {
    Value found = known(variable(in.modules, name));
    const std::string& backend = in.modules.settings.backend;
    if (!as<Decorated>(found)) reject("the kernel '", name, "' is not defined for the back end '", backend, "'");
    if (spell_parameters(in, parameters_of(in, found)) != expected)
      needs_python("'", name, "', whose parameters or their defaults depend on the target");
    return found;
  };
  definition.lower = [program = program_, find](std::span<const frontend::Argument> arguments,
                                                const frontend::Settings& settings) {
    std::scoped_lock lock(program->mutex);
    FileHost host(program->modules_for(settings));
    return frontend::lower(host, jit_function_of(find(host.interpreter)), arguments, settings);
  };
  definition.layers = [program = program_, find](const frontend::Settings& settings) {
    std::scoped_lock lock(program->mutex);
    FileHost host(program->modules_for(settings));
    return layers_of(program, host.interpreter.modules, find(host.interpreter));
  };
  return definition;
}

}  // namespace tegula::standalone
