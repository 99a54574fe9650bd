#pragma once

#include <string>

namespace tegula::nvidia {

/// The path of NVIDIA's math library: TRITON_LIBDEVICE_PATH, else wherever `find_ptxas` looks. Empty if there is none.
std::string find_libdevice();

}  // namespace tegula::nvidia
