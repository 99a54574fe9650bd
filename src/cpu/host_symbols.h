#pragma once

#include <string>
#include <string_view>

// What compiled code may leave undefined. Bundles hold such code, so no name or meaning here may change.
namespace tegula::cpu {

/// `double (int32_t operation, int32_t rounding, double, double, double)`: 0 to 5 are +, -, *, /, fma and sqrt.
inline constexpr const char* rounded_symbol = "tegula_rounded";
/// `int32_t (const char* format, const ir::Scalar* types, const uint64_t* values, uint64_t count)`
inline constexpr const char* print_symbol = "tegula_print";
/// Starts the names of the C library's vector functions.
inline constexpr std::string_view vector_prefix = "_ZGV";

/// Null if there is none.
void* find_symbol(const std::string& symbol);

}  // namespace tegula::cpu
