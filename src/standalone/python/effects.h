#pragma once

#include <map>
#include <set>

#include "frontend/syntax/tree.h"

namespace tegula::standalone {

using frontend::Node;

/// What running a statement, a function, a class or a comprehension may do, as far as its own source shows.
struct Effects {
  std::map<std::string, int> bound;  ///< In its own scope, with the number of places.
  std::set<std::string> global;
  std::set<std::string> rebound;  ///< In the scopes around it.
  std::set<std::string> read;
  std::set<std::string> changed;  ///< Names of lists, dicts and objects.
  std::set<std::string> attributes;
  std::set<std::string> assigned_attributes;
  std::vector<const Node*> definitions;  ///< Imports, `def`s and classes.
  bool calls = false;
  bool yields = false;
  bool changes_aliases = false;  ///< Whether it changes something under a name of its own, or under none.
};

/// Of a statement or an expression. The functions that it defines are not entered.
Effects effects_of_running(const frontend::Definition& module, const Node& node);
/// Of a `def`, a lambda, a class or a comprehension, with all that is nested in it.
Effects effects_of_body(const frontend::Definition& module, const Node& code);

/// `words` has a space before and after each.
inline bool is_among(std::string_view word, std::string_view words) {
  return word.find(' ') == word.npos && words.find(concat(" ", word, " ")) != words.npos;
}
/// Whether a container's method of this name changes it.
bool is_mutator(std::string_view method);
/// The variable that an import's alias binds.
std::string bound_name(const frontend::Definition& module, const Node& alias);

}  // namespace tegula::standalone
