#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "ir/type.h"

namespace tegula::interpreter {

/// Writes the text of a `print` to the standard output, given one element of each value.
void print_element(std::string_view format, std::span<const ir::Scalar> types, std::span<const uint64_t> values);

}  // namespace tegula::interpreter
