#pragma once

#include "compiler/artifact.h"
#include "ir/function.h"

namespace tegula::runtime::hip {

/// For a simulated kernel that was assembled too. Throws unless the metadata of its "hsaco" listing describes what a
/// launcher would pass for `function`: each argument at its natural offset, the block's threads, and all of its LDS.
void check_code_object(const compiler::Artifact& artifact, const ir::Function& function);

}  // namespace tegula::runtime::hip
