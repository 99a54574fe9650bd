#pragma once

#include <memory>

#include "frontend/syntax/tree.h"

namespace tegula::frontend {

/// Parses one Python function, skipping its decorators. Any valid Python is accepted: what kernels cannot use becomes
/// an `Unsupported` node, which is an error only on a path that compilation reaches.
std::unique_ptr<Definition> parse_definition(Source source);
/// A `Def` of `outer` as a function of its own, which shares its slots and nodes. A lambda's body is an expression.
std::unique_ptr<Definition> inner_definition(const Definition& outer, const Node& function);
/// Parses a whole file. The result has a body, but neither a name nor parameters.
std::unique_ptr<Definition> parse_module(Source source);

}  // namespace tegula::frontend
