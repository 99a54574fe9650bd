#pragma once

#include <memory>
#include <string>
#include <vector>

namespace tegula {

/// A copy of the environment's variables, for work that another thread does later. The program may have changed them by
/// then, and reading them while it does so can crash.
class Environment {
 public:
  Environment();

  /// While one exists, its thread reads the copy; or the process's own variables, if that is null.
  class Scope {
   public:
    explicit Scope(const Environment* copy);
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope();

   private:
    const Environment* outer_;
  };

  /// What this thread reads.
  static const Environment* current();
  /// As `environ`.
  static char** entries();
  /// As `getenv`.
  static const char* find(const char* name);

 private:
  std::shared_ptr<std::string> letters_;
  std::vector<char*> entries_;
};

}  // namespace tegula
