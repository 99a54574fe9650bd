#pragma once

#include <unordered_set>

#include "standalone/python/modules.h"

namespace tegula::standalone {

/// What a top-level statement may change in any module: its own effects, and those of each function that it can get
/// hold of through an import, a variable or a container.
class Consequences {
 public:
  /// Takes a step for each value that it looks at. If they run out, it assumes the worst of those that it has seen.
  Consequences(Modules& modules, Module& module, const Effects& effects, int64_t& steps_left);

  bool are_none() const;
  /// For a statement that could not be run.
  void put_in_doubt(const Value& reason) const;

 private:
  struct Lead {
    Value value;
    const Effects* reader;  ///< Says which of a module's members may be wanted.
  };

  void follow_reads(Module& module, Scope* closure, const Effects& effects);
  void follow(const Lead& lead);
  void follow_call(const Function& function);
  void note_changes(Module& module, Scope* closure, const Effects& effects);
  void note_rebinding_of_all(Module& module);

  Modules& modules_;
  std::vector<Lead> leads_;
  std::unordered_set<const void*> seen_;
  std::set<std::pair<std::string, const Effects*>> searched_;  ///< Modules, with who was looking.
  bool changes_aliases_ = false;                               ///< Then any lead may change.
  std::vector<Value> changed_;
  std::vector<std::pair<Scope*, std::string>> rebound_;
  std::vector<Module*> gaining_names_;
};

}  // namespace tegula::standalone
