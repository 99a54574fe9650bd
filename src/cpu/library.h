#pragma once

#include <string>

#include "cpu/emitter.h"
#include "ir/function.h"

// The host's functions that compiled code may call: the C library's, and a few of our own.

namespace tegula::cpu {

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

}  // namespace tegula::cpu
