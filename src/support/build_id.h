#pragma once

#include <string_view>

namespace tegula {

/// The linker's hash of this library, in hexadecimal. It changes whenever the code does, so cache keys include it.
std::string_view build_id();

}  // namespace tegula
