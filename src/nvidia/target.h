#pragma once

#include "gpu/target.h"

namespace tegula::nvidia {

/// The description of a compute capability, such as 90. Cards newer than that run the code for 89.
gpu::Target target(int capability);

}  // namespace tegula::nvidia
