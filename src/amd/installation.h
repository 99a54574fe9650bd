#pragma once

#include <string>
#include <string_view>
#include <vector>

// Where the linker and AMD's device libraries are.
namespace tegula::amd {

/// Makes a code object with the first `ld.lld` that can; an old one cannot. If there is none, the error says how to get
/// it.
std::string link_object(std::string_view object);
/// Every "ocml.bc" or "ockl.bc", in order of preference. Throws likewise, and names what needs it.
std::vector<std::string> find_device_libraries(std::string_view file, std::string_view user);
/// Text that changes when any of them does, or goes missing.
std::string describe_installation();

}  // namespace tegula::amd
