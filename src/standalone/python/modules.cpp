#include "standalone/python/modules.h"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "frontend/syntax/parser.h"
#include "standalone/file_host.h"
#include "standalone/python/consequences.h"
#include "standalone/python/natives.h"
#include "support/limits.h"
#include "support/stack.h"
#include "support/system.h"

namespace tegula::standalone {
namespace {

/// Host code may use up the steps of so many statements. After that each has only enough for a table of constants.
constexpr int64_t max_long_statements = 8;
constexpr int64_t least_steps = 1 << 14;

bool exists(const std::string& path, mode_t type = S_IFREG) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 && (status.st_mode & S_IFMT) == type;
}

bool is_importable(const std::string& stem) { return exists(stem + ".py") || exists(stem, S_IFDIR); }
std::string folder_of(const std::string& path) { return path.substr(0, path.rfind('/')); }

/// As Python reads source: without a byte-order mark, and with one kind of line end.
std::string normalized(std::string_view bytes) {
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  std::string text;
  for (size_t at = 0; at < bytes.size(); ++at)
    if (!bytes.substr(at).starts_with("\r\n")) text += bytes[at] == '\r' ? '\n' : bytes[at];
  return text;
}

}  // namespace

const frontend::Definition& Sources::read(const std::string& path, const std::string& shown_as) {
  if (auto found = parsed_.find(path); found != parsed_.end()) return *found->second;
  std::optional<std::string> bytes = read_file(path, limits::source_bytes + 1);
  if (!bytes) fail(ErrorKind::Argument, "cannot read '", shown_as, "': ", std::strerror(errno));
  return add(path, std::move(*bytes), shown_as);
}

const frontend::Definition& Sources::add(const std::string& path, std::string text, const std::string& shown_as) {
  if (text.find('\0') != std::string::npos)
    reject(shown_as, ": error: this holds null bytes, so it is not Python source in UTF-8");
  if (text.size() <= limits::source_bytes) text = normalized(text);
  std::unique_ptr<frontend::Definition> parsed = frontend::parse_module({std::move(text), shown_as});
  return *(parsed_[path] = std::move(parsed));
}

Modules::Modules(Sources& sources, const std::string& root, const frontend::Settings& settings)
    : settings(settings), sources_(sources), root_(root), spare_steps_(max_long_statements * Interpreter::max_steps) {
  load(root);
}

Module& Modules::load(const std::string& path) {
  if (auto found = modules_.find(path); found != modules_.end()) return *found->second;
  const frontend::Definition& syntax = sources_.read(path, path);
  Module& module = *modules_.emplace(path, std::make_unique<Module>(syntax, path)).first->second;
  std::string file = path.substr(path.rfind('/') + 1);
  module.scope.variables["__name__"] = Value::string(file == "__main__.py" ? "main" : file.substr(0, file.rfind('.')));
  module.scope.variables["__file__"] = Value::string(path);
  run(module);
  return module;
}

void Modules::run(Module& module) {
  auto& variables = module.scope.variables;
  // Gives None, or the reason why the statement could not be run.
  auto attempt = [&](const Node& statement) -> Value {
    FileHost host(*this);
    int64_t steps = host.interpreter.steps_left = std::clamp(spare_steps_, least_steps, Interpreter::max_steps);
    Value failure;
    try {
      host.interpreter.run_statement(module, statement);
    } catch (const Error& error) {
      failure = Value::unset(error.what());
    }
    spare_steps_ -= steps - host.interpreter.steps_left;
    return failure;
  };

  auto consequences_of = [&](const Effects& effects) {
    int64_t steps = std::clamp(spare_steps_, least_steps, Interpreter::max_steps), left = steps;
    Consequences consequences(*this, module, effects, left);
    spare_steps_ -= steps - left;
    return consequences;
  };

  for (const Node* statement : module.syntax.body->children) {
    Effects effects = module.finder.effects_of(*statement);
    if (effects.bound.empty() && effects.changed.empty() && consequences_of(effects).are_none()) continue;
    // If nothing else can give a name a value, a kernel that uses it means this one.
    std::erase_if(effects.sole_definitions, [&](const Node* wrapped) {
      auto is_taken = [&](const Node* alias) { return variables.contains(bound_name(module.syntax, *alias)); };
      const Node& definition = (*wrapped)[0];
      return definition.kind == Node::Kind::Import ? std::ranges::any_of(definition.children, is_taken)
                                                   : variables.contains(definition.text);
    });
    Value failure = attempt(*statement);
    if (failure.is_none()) continue;
    consequences_of(effects).put_in_doubt(failure);
    for (const Node* definition : effects.sole_definitions) attempt(*definition);
  }
}

Value Modules::import(const Module& importer, std::string_view dotted_name) {
  size_t dots = std::min(dotted_name.find_first_not_of('.'), dotted_name.size());
  std::string rest(dotted_name.substr(dots));
  std::string first = rest.substr(0, rest.find('.'));
  std::ranges::replace(rest, '.', '/');
  if (dots > 0) {
    std::string stem = importer.path;
    for (size_t i = 0; i < dots; ++i) stem = folder_of(stem);
    if (!rest.empty()) stem += "/" + rest;
    if (importer.path.empty() || !is_importable(stem)) needs_python("the module '", dotted_name, "'");
    return make<Neighbor>(stem);
  }
  if (!root_.empty() && !is_known_library(first)) {
    // Beside the file, as for a script; else beside a package that the file is in.
    for (std::string folder = folder_of(root_); !folder.empty(); folder = folder_of(folder)) {
      if (std::string stem = concat(folder, "/", rest); is_importable(stem)) return make<Neighbor>(stem);
      if (!exists(folder + "/__init__.py")) break;
    }
  }
  return import_library(dotted_name);
}

Module* Modules::open(const Neighbor& neighbor) {
  for (const char* ending : {"/__init__.py", ".py"})
    if (std::string path = neighbor.stem + ending; modules_.contains(path) || exists(path)) return &load(path);
  return nullptr;
}

Value Modules::resolved(Value variable) {
  Deferred* deferred = as<Deferred>(variable);
  if (!deferred) return variable;
  const Neighbor& neighbor = *as<Neighbor>(deferred->parts()[0]);
  const Node& alias = deferred->alias;
  // As in `from . import child`, in the package's own `__init__.py`.
  if (std::string stem = concat(neighbor.stem, "/", alias.text);
      deferred->importer.path == neighbor.stem + "/__init__.py" && is_importable(stem))
    return make<Neighbor>(stem);
  std::optional<Value> value;
  if (std::ranges::find(resolving_, deferred) == resolving_.end() && !stack_is_low()) {
    resolving_.push_back(deferred);
    try {
      value = member(neighbor, alias.text);
    } catch (const Error& error) {
      value = Value::unset(error.what());
    }
    resolving_.pop_back();
  }
  return value ? *value
               : Value::unset(deferred->importer.syntax.quote(alias.span, "error: the module has no such name"));
}

std::optional<Value> Modules::member(const Neighbor& neighbor, std::string_view name) {
  Module* module = open(neighbor);
  if (module)
    if (auto found = module->scope.variables.find(std::string(name)); found != module->scope.variables.end())
      return known(resolved(found->second));
  if (std::string stem = concat(neighbor.stem, "/", name); is_importable(stem)) return make<Neighbor>(stem);
  if (module) known(module->wildcard);
  return std::nullopt;
}

}  // namespace tegula::standalone
