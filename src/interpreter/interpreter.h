#pragma once

#include <cstdint>
#include <span>

#include "ir/function.h"
#include "ir/launch_recipe.h"

namespace tegula::interpreter {

/// Runs a tile-level function on the host, one program after another unless they wait (see schedule.h). This is the
/// meaning of the language, against which the compilers are tested. Each argument is its bits in a word; pointers are
/// host addresses. A failed assert throws a `Fault`, and an op that only a GPU can run throws `Unsupported`.
void run(const ir::Function& function, std::span<const uint64_t> arguments, ir::Grid grid);

}  // namespace tegula::interpreter
