#pragma once

#include <memory>

#include "runtime/cuda/context.h"
#include "runtime/device.h"

namespace tegula::runtime::cuda {

/// Loads an artifact's cubin, or has the driver assemble its PTX if there is no cubin or the driver is too old for it.
std::unique_ptr<Module> load_module(const compiler::Artifact& artifact, Context& context,
                                    const DeviceProperties& device);

}  // namespace tegula::runtime::cuda
