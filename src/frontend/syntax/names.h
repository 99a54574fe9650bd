#pragma once

#include <string>
#include <string_view>

namespace tegula::frontend {

/// A name as Python knows it, which is in Unicode's normal form KC: `ϵ` is `ε`, and `ﬁ` is `fi`.
std::string normalized_name(std::string_view written);

void append_utf8(std::string& out, char32_t code);

}  // namespace tegula::frontend
