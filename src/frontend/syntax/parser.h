#pragma once

#include <memory>

#include "frontend/syntax/tree.h"

namespace tegula::frontend {

/// Parses one Python function, skipping its decorators. Any valid Python is accepted: what kernels cannot use becomes
/// an `Unsupported` node, which is an error only on a path that compilation reaches.
std::unique_ptr<Definition> parse_definition(Source source);

}  // namespace tegula::frontend
