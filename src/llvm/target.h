#pragma once

#include <cstdint>
#include <string>

namespace tegula::llvm {

inline constexpr int cache_line = 64;

enum class InstructionSet : uint8_t { Sse2, Avx2, Avx512, Neon };

/// Everything that code generation knows about a processor. AMD's chips set only the few fields that they share.
struct Target {
  InstructionSet instruction_set = InstructionSet::Sse2;
  /// One of `cpu::target_names`. It determines the rest, so it can stand for the target in a cache key.
  std::string name;
  std::string triple;
  std::string features;  ///< In LLVM's spelling.
  int lanes = 4;         ///< 32-bit elements in a vector register.
  int registers = 16;
  bool has_fma = false;
  bool has_half_conversions = false;
  bool has_bf16_dot = false;  ///< Adds the products of two pairs of bf16 to an f32, in each lane.

  /// Whether a processor of this kind runs code for another.
  bool runs(const Target& other) const {
    return triple == other.triple && instruction_set >= other.instruction_set && has_bf16_dot >= other.has_bf16_dot;
  }
};

}  // namespace tegula::llvm
