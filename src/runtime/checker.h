#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "runtime/device.h"
#include "support/fork.h"

namespace tegula::runtime {

/// Runs the checks that an artifact carries, and explains what they find.
class Checker {
 public:
  Checker(const compiler::Artifact& artifact, Device& device);
  Checker(const Checker&) = delete;
  Checker& operator=(const Checker&) = delete;
  ~Checker();

  /// If so, the kernel itself must still run after the checks; otherwise they do its work too.
  bool is_rehearsal() const { return checks_.is_rehearsal; }
  /// Waits for the checks. Throws a `Fault` if one fails.
  void run(const Launch& launch) const;

 private:
  Device& device_;
  std::string name_;
  std::vector<compiler::Artifact::Parameter> parameters_;
  compiler::Artifact::Checks checks_;
  std::unique_ptr<Module> module_;
  std::unique_ptr<Event> finished_;
  uint64_t record_;
  mutable TurnLock record_in_use_;
};

}  // namespace tegula::runtime
