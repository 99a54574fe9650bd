#pragma once

#include "standalone/python/objects.h"

namespace tegula::standalone {

/// Python files by path. Each is read once, so that every target and every compilation sees the same text.
class Sources {
 public:
  /// Throws an `Error` if the file cannot be read or is not Python.
  const frontend::Definition& read(const std::string& path, const std::string& shown_as);
  const frontend::Definition& add(const std::string& path, std::string text, const std::string& shown_as);

 private:
  std::map<std::string, std::unique_ptr<frontend::Definition>> parsed_;
};

struct Module {
  const Effects& effects_of(const Node& code) {
    return effects.contains(&code) ? effects[&code] : effects[&code] = effects_of_body(syntax, code);
  }
  /// Where a name lives for code that runs in `inner`, which is None at the top level.
  Scope& owner_of(const std::string& name, const Value& inner);

  const frontend::Definition& syntax;
  std::string path;  ///< Empty for a text that is in no file.
  std::map<const Node*, Effects> effects;
  Scope scope{"module", {}, nullptr};
  std::optional<decltype(scope.variables)> exports;  ///< Its variables as they were once it had run.
  Value wildcard;  ///< Unset, with the reason, after an `import *` of names that only Python knows.
};

/// What `from neighbor import name` binds, so that only the modules that are needed are read.
struct Deferred final : Thing {
  Deferred(const Value& neighbor, const Module& importer, const Node& alias)
      : Thing("import", {neighbor}), importer(importer), alias(alias) {}
  const Module& importer;
  const Node& alias;
  bool is_resolving = false;
};

/// A file and those that it imports, as they are once they have been imported for one target.
///
/// A top-level statement that cannot be run is no error. What it may have bound or changed is put in doubt, and only a
/// kernel that needs one of those things hears of it.
class Modules {
 public:
  /// `root` has been added to the sources.
  Modules(Sources& sources, const std::string& root, const frontend::Settings& settings);
  ~Modules();

  const frontend::Settings settings;
  Module& root() { return *modules_.at(root_); }
  Value environment;  ///< `os.environ`.
  /// For a scope that a function or a generator keeps. It often holds them too, so counting would free neither.
  void enclose(const Value& scope);

  /// A `Library` or a `Neighbor`.
  Value import(const Module& importer, std::string_view dotted_name);
  /// The one object that a library has under this path, so that `is` knows it again.
  Value sole(const std::string& path, const Value& value) { return sole_.try_emplace(path, value).first->second; }
  /// Null for a folder without `__init__.py`.
  Module* open(const Neighbor& neighbor);
  /// Reads the modules that Python would have read by now, before something that they may depend on changes.
  void catch_up();
  /// What `from neighbor import name` binds now.
  Value take(const Value& neighbor, const Module& importer, const Node& alias);
  std::optional<Value> member(const Neighbor& neighbor, const std::string& name);
  /// A variable's value, once a `Deferred` has been looked up.
  Value resolved(Value variable);

  /// For a statement or an expression that could not be run. Gives the unset value that stands for its results.
  Value put_in_doubt(Module& module, const Value& scope, const Node& failed, const Error& error);
  std::vector<Value> interrupted;                                ///< The scopes that the last error left.
  std::map<const void*, std::vector<Value>> possible_parts;      ///< Of an unset value, by its reason.
  std::map<std::pair<std::string, std::string>, Value> patched;  ///< Attributes of libraries, by package and name.
  int64_t leads_left = 1 << 23;                                  ///< Bounds the search for what is in doubt.
  Value doubt;                                                   ///< Once that has run out, every variable is.

 private:
  Module& load(const std::string& path);
  void run(Module& module);

  Sources& sources_;
  std::string root_;
  std::map<std::string, std::unique_ptr<Module>> modules_;
  std::map<std::string, Value> sole_;
  std::set<std::string> imported_;  ///< Stems of modules that may not have been read yet.
  std::vector<std::weak_ptr<Scope>> enclosed_;
  int64_t spare_steps_;
};

}  // namespace tegula::standalone
