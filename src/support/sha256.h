#pragma once

#include <string>
#include <string_view>

namespace tegula {

/// The SHA-256 digest in hexadecimal, for names and checksums that outlive the process.
std::string sha256(std::string_view bytes);

}  // namespace tegula
