#pragma once

#include "compiler/artifact.h"
#include "ir/options.h"

namespace tegula::compiler {

/// Whether TEGULA_CHECK asks for checked mode.
bool checks_requested();

/// Fills in `checks` for the artifact that was compiled from a settled kernel. On a GPU they are a rehearsal if they
/// can be, which is when no address depends on what the kernel writes; that may add guards to the recipe.
void add_checks(const ir::Function& kernel, ir::Options options, Artifact& artifact);

/// An artifact that is good only for a `runtime::Checker`, and whose checks heed nothing but the bounds of accesses.
/// They are good only where its disjoint guards hold.
Artifact compile_bounds_checks(const ir::Function& kernel, const Target& target, ir::Options options);

/// For code that only computes a kernel's addresses. Most of that is scalar, which every warp would only repeat; but
/// tiles of addresses take far more registers than the kernel's own.
int warps_for_addresses(const ir::Function& function);

}  // namespace tegula::compiler
