#pragma once

#include <string>

#include "ir/function.h"
#include "llvm/emitter.h"

// The host's functions that compiled code may call: the C library's, and a few of our own.

namespace tegula::llvm {

// Bundles hold code that calls these, so no name or meaning may change.
/// `double (int32_t operation, int32_t rounding, double, double, double)`: 0 to 5 are +, -, *, /, fma and sqrt.
inline constexpr const char* rounded_symbol = "tegula_rounded";
/// `int32_t (const char* format, const ir::Scalar* types, const uint64_t* values, uint64_t count)`
inline constexpr const char* print_symbol = "tegula_print";
/// Starts the names of the C library's vector functions.
inline constexpr std::string_view vector_prefix = "_ZGV";

/// Whether the C library may have a vector form of a libdevice function, given without its prefix.
bool has_vector_form(std::string_view name, Lane result);

/// Calls a scalar function for each lane.
Reg call_by_lane(const std::string& symbol, Lane result, const Regs& arguments);
/// A `call` op. Throws `Unsupported` if the host has no such function.
Reg call_math(const ir::Function& function, const ir::Op& call, const Regs& arguments);
/// `fadd`, `fsub`, `fmul`, `fdiv`, `fma` or `sqrt` of f64 operands, in any direction of rounding.
Reg call_rounded(ir::Opcode code, ir::Rounding rounding, const Regs& operands);
/// A `print` op, for one element of each value.
void call_print(Emitter& emitter, const ir::Function& function, const ir::Op& print, const Regs& values);

}  // namespace tegula::llvm
