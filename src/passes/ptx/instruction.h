#pragma once

#include "passes/ptx/registers.h"

namespace tegula::passes::ptx {

/// Builds the ops for one statement. Throws `Unsupported` if it is not among the forms known.
void translate_statement(ir::Builder& builder, Registers& registers, const Statement& statement);

}  // namespace tegula::passes::ptx
