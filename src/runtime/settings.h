#pragma once

#include <string_view>

#include "compiler/target.h"
#include "frontend/frontend.h"

namespace tegula::runtime {

/// What the front end is told of a target. `forced_precision` is the value of TRITON_F32_DEFAULT, or empty.
frontend::Settings settings_for(const compiler::Target& target, std::string_view forced_precision);

}  // namespace tegula::runtime
