#pragma once

#include <string_view>

#include "llvm/target.h"

namespace tegula::cpu {

// Every line of this back end builds LLVM IR.
using namespace llvm;

inline constexpr std::string_view target_names[] = {"sse2", "avx2", "avx512", "avx512bf16", "neon"};

/// Throws an `Error` for an unknown name.
Target target_named(std::string_view name);
/// The best target that this machine runs, unless `TEGULA_CPU` names another.
const Target& host_target();

}  // namespace tegula::cpu
