#pragma once

#include <string>

namespace tegula {

/// Installs a handler of SIGSEGV and SIGBUS that names the running kernel, and then leaves the signal to whatever
/// handled it before. Call it when a kernel is loaded: it takes system calls, and heals a handler that was reset.
void watch_for_stray_accesses();

/// While one exists, a fault on this thread is that kernel's.
class RunningKernel {
 public:
  explicit RunningKernel(const std::string& name);
  RunningKernel(const RunningKernel&) = delete;
  RunningKernel& operator=(const RunningKernel&) = delete;
  ~RunningKernel();

 private:
  const char** running_;
  const char* outer_;
};

}  // namespace tegula
