#pragma once

#include "compiler/target.h"
#include "runtime/device.h"

namespace tegula::runtime {

/// The target that kernels on a device are compiled for. TEGULA_TARGET picks among the host's (`cpu` unless it is set),
/// or makes a GPU run an older generation's code. Cheap enough to ask on every launch, so the variable may change.
compiler::Target choose_target(const Device& device);

/// Whether the environment asks for one of the host's targets, which then also runs kernels that are given no array.
bool host_target_requested();

}  // namespace tegula::runtime
