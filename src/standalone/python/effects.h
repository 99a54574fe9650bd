#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "frontend/syntax/tree.h"

namespace tegula::standalone {

/// What running a top-level statement or a function may do to its module, as far as the source shows.
struct Effects {
  std::set<std::string> bound;
  std::set<std::string> changed;  ///< Names of lists, dicts and objects.
  std::set<std::string> nonlocal;
  std::set<std::string> read;  ///< By the code itself, not its callees.
  std::set<std::string> attributes;
  bool calls = false;
  bool changes_aliases = false;  ///< Whether it changes something under a name of its own, such as a parameter.
  /// The imports and definitions under its conditions that nothing else in it competes with for a name.
  std::vector<const frontend::Node*> sole_definitions;
};

/// Finds effects, through the module's own functions and classes too.
class EffectFinder {
 public:
  explicit EffectFinder(const frontend::Definition& module);

  Effects effects_of(const frontend::Node& statement);
  /// Of a function or a lambda, without its callees.
  const Effects& effects_of_call(const frontend::Node& definition);

 private:
  /// Of one statement or function, without its callees.
  struct Summary {
    std::map<std::string, int> bound;  ///< With the number of places.
    std::set<std::string> changed;
    std::set<std::string> read;
    std::set<std::string> attributes;
    std::set<std::string> global;
    std::set<std::string> nonlocal;
    std::vector<const frontend::Node*> definitions;
    bool calls = false;
  };

  void scan(const frontend::Node& node, bool enters_functions, Summary& summary) const;
  void scan_target(const frontend::Node* target, Summary& summary) const;
  void scan_change(const frontend::Node& object, Summary& summary) const;

  const frontend::Definition& module_;
  std::multimap<std::string, const frontend::Node*> functions_;
  std::map<const frontend::Node*, Effects> calls_;
};

/// Whether a container's method of this name changes it.
bool is_mutator(std::string_view method);

/// The variable that an import's alias binds.
std::string bound_name(const frontend::Definition& module, const frontend::Node& alias);

}  // namespace tegula::standalone
