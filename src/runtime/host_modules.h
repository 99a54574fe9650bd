#pragma once

#include "runtime/cpu/executable.h"
#include "runtime/device.h"

// The kinds of code that run on host memory.
namespace tegula::runtime {

std::unique_ptr<Module> cpu_module(const std::string& name, std::unique_ptr<cpu::Code> code);

/// What the host device's `load` does. It needs the compiler, so the runtime library has its own, which refuses.
std::unique_ptr<Module> load_on_host(const compiler::Artifact& artifact);

/// Throws an `Error` if a cooperative launch has more programs than can run at once.
void check_residency(const Launch& launch, int at_once);

}  // namespace tegula::runtime
