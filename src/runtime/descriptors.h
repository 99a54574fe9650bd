#pragma once

#include <cstdint>
#include <span>

#include "frontend/dtype.h"

namespace tegula::runtime {

/// Throws an `Error` unless a host tensor descriptor is all that compiled code takes it to be.
void check_descriptor(frontend::DType element, uint64_t base, std::span<const int64_t> shape,
                      std::span<const int64_t> strides, std::span<const int64_t> block, bool rounds_to_tf32);

}  // namespace tegula::runtime
