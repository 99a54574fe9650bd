#pragma once

#include <string>

#include "gpu/target.h"

namespace tegula::amd {

/// Chips are named by the hexadecimal number after "gfx".
inline constexpr int mi200 = 0x90a;
inline constexpr int mi300 = 0x942;
inline constexpr int chips[] = {mi200, mi300};

std::string chip_name(int chip);
gpu::Target target(int chip);

}  // namespace tegula::amd
