#pragma once

#include <cstddef>
#include <cstdint>

// How large a kernel may be. Each is far above real use, and there so that a mistake ends in a quick error, not in a
// crash or a machine out of memory. docs/manual/language.md states them.
namespace tegula::limits {

inline constexpr size_t source_bytes = size_t{8} << 20;
inline constexpr int syntax_nesting = 400;      ///< Of the parser's rules: a bracket takes two, a block one or two.
inline constexpr int expression_height = 3000;  ///< `a + b + c` nests without brackets.
inline constexpr int call_depth = 128;
inline constexpr int loop_nesting = 16;     ///< At run time, after inlining.
inline constexpr int branch_nesting = 512;  ///< The same. What follows an early exit is nested in it.
inline constexpr int64_t sequence_length = 1 << 16;
inline constexpr int sequence_nesting = 64;
inline constexpr int64_t evaluation_steps = 1 << 22;  ///< Expressions and statements, after unrolling.
inline constexpr size_t operations = 1 << 18;         ///< Of the tile IR.
inline constexpr size_t thread_operations = 1 << 21;  ///< Of one GPU thread, for which tiles are unrolled.
inline constexpr int64_t tile_elements = 1 << 20;

}  // namespace tegula::limits
