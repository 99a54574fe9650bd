#pragma once

#include <mutex>

#include "standalone/python/modules.h"
#include "support/fork.h"

namespace tegula::standalone {

/// A source file with what it imports. Host code can ask for the target, so it is evaluated once for each.
class Program {
 public:
  /// Hold it for all else here, and for any use of the modules' values.
  ForkSafeMutex mutex;
  Sources sources;
  std::string root;  ///< The file's path among the sources.
  std::string name;  ///< For messages.

  Modules& modules_for(const frontend::Settings& settings) {
    std::unique_ptr<Modules>& modules = by_target_[{settings.backend, settings.architecture}];
    if (!modules) modules = std::make_unique<Modules>(sources, root, settings);
    return *modules;
  }

 private:
  std::map<std::pair<std::string, int>, std::unique_ptr<Modules>> by_target_;
};

/// What the `@autotune` and `@heuristics` around a kernel ask for, outermost first.
std::vector<Layer> layers_of(const std::shared_ptr<Program>& program, Modules& modules, Value kernel);

}  // namespace tegula::standalone
