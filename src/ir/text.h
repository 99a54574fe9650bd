#pragma once

#include <string>
#include <string_view>

#include "ir/function.h"

namespace tegula::ir {

/// The text form, at any level. Values are numbered in order, so equal functions print alike.
std::string print(const Function& function, bool with_locations = true);
/// One op without its regions, numbered as in the whole function, for messages.
std::string print(const Function& function, const Op& op);
/// The inverse of `print`. Throws an `Error` that names the line of a mistake; does not verify.
Function parse(std::string_view text);

}  // namespace tegula::ir
