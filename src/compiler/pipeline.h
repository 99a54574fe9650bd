#pragma once

#include <string>

#include "compiler/artifact.h"
#include "ir/options.h"

namespace tegula::gpu {
struct Program;
}

namespace tegula::compiler {

/// Sees a GPU's program before the assembler does, which is most of a compilation, and may end that by throwing.
using Screen = std::function<void(const gpu::Program&)>;

/// Takes the front end's tile IR all the way to an artifact. Any number of threads may compile at once, and none needs
/// a device.
///
/// With TEGULA_ASSEMBLE=1, a simulator target also builds the binary that a real card would get, and fails if the
/// assembler refuses it or undoes its schedule. AMD's stays, as the listing "hsaco".
Artifact compile(const ir::Function& kernel, const Target& target, const ir::Options& options,
                 const Screen& screen = nullptr);
/// The same for a kernel and options that were derived from settled ones, and must keep their bits; see settle.h.
Artifact compile_settled(const ir::Function& kernel, const Target& target, const ir::Options& options);

/// Fills in what launchers and tuners need to know of a kernel's behaviour.
void summarize(const ir::Function& function, Artifact& artifact);

/// Calls `passes` with a stack that is deep enough for this kernel: some of them follow a chain of ops by recursion.
void run_passes(const ir::Function& kernel, const std::function<void()>& passes);

/// Everything but the kernel that decides what `compile` gives: this build, the target, its assembler, the options that
/// the target heeds, and the switches in the environment.
std::string describe_compilation(const Target& target, const ir::Options& options);

}  // namespace tegula::compiler
