#pragma once

#include <string>
#include <string_view>

namespace tegula::nvidia {

/// The first file with this path below a folder that is laid out as a CUDA toolkit: NVIDIA's Python packages, then
/// CUDA_HOME, CUDA_PATH, /usr/local/cuda and the parents of the PATH's folders. Empty if there is none.
std::string find_in_installations(std::string_view relative_path);

}  // namespace tegula::nvidia
