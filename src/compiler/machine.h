#pragma once

#include "amd/target.h"
#include "compiler/target.h"
#include "nvidia/target.h"

namespace tegula::compiler {

/// The description of a GPU, real or simulated.
inline gpu::Target machine_of(const Target& target) {
  return target.is_amd() ? amd::target(target.gfx) : nvidia::target(target.capability);
}

}  // namespace tegula::compiler
