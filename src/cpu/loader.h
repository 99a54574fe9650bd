#pragma once

#include <memory>
#include <string_view>

#include "cpu/executable.h"

namespace tegula::cpu {

/// Links an object into this process.
std::unique_ptr<Code> load_object(std::string_view object);

}  // namespace tegula::cpu
