#pragma once

#include <map>
#include <memory>
#include <string>

#include "standalone/python/effects.h"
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
  const frontend::Definition& syntax;
  std::string path;  ///< Empty for a text that is in no file.
  EffectFinder finder{syntax};
  Scope scope{Scope::Kind::Module, {}};
  Value wildcard;  ///< Unset, with the reason, after an `import *` of names that only Python knows.
};

/// What `from neighbor import name` binds, so that only the modules that are needed are read.
struct Deferred final : Thing {
  Deferred(Value neighbor, const Module& importer, const Node& alias)
      : Thing({std::move(neighbor)}), importer(importer), alias(alias) {}
  std::string type_name() const override { return "import"; }

  const Module& importer;
  const Node& alias;
};

/// A file and those that it imports, as they are once they have been imported for one target.
///
/// A top-level statement that cannot be run is no error. What it may have bound or changed is put in doubt, and only a
/// kernel that needs one of those things hears of it.
class Modules {
 public:
  /// `root` has been added to the sources.
  Modules(Sources& sources, const std::string& root, const frontend::Settings& settings);

  const frontend::Settings settings;
  Module& root() { return *modules_.at(root_); }
  Value environment;  ///< `os.environ`, once it has been asked for.
  Enclosures enclosures;

  /// A `Library` or a `Neighbor`.
  Value import(const Module& importer, std::string_view dotted_name);
  /// Null for a folder without `__init__.py`.
  Module* open(const Neighbor& neighbor);
  std::optional<Value> member(const Neighbor& neighbor, std::string_view name);
  /// A variable's value, once a `Deferred` has been looked up.
  Value resolved(Value variable);

 private:
  Module& load(const std::string& path);
  void run(Module& module);

  Sources& sources_;
  std::string root_;
  std::map<std::string, std::unique_ptr<Module>> modules_;
  std::vector<const Deferred*> resolving_;
  int64_t spare_steps_;
};

}  // namespace tegula::standalone
