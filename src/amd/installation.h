#pragma once

#include <string>

// Where the linker and AMD's device libraries are.
namespace tegula::amd {

/// The path of `ld.lld`. Throws an error that says how to get it.
std::string find_linker();
/// The path of "ocml.bc" or "ockl.bc". Throws likewise, and names what needs it.
std::string find_device_library(std::string_view file, std::string_view user);
/// Text that changes when any of them does, or goes missing.
std::string describe_installation();

}  // namespace tegula::amd
