#pragma once

#include <array>
#include <vector>

#include "gpu/program.h"
#include "gpu/target.h"

namespace tegula::gpu {

/// What a multiprocessor has a limited amount of in each cycle.
enum class Unit : uint8_t {
  Issue,    ///< Instructions of one warp.
  Integer,  ///< Those of them that run at half the rate: integers, comparisons, float64.
  Special,  ///< Transcendental functions and conversions.
  Shared,   ///< Passes through shared memory or the first cache, of 128 bytes each.
  Matrix,   ///< Multiply-adds of 16-bit floats, or what takes as long.
  Memory,   ///< Bytes from and to global memory.
  Copies,   ///< Rows of boxes, which the copy engine takes one at a time.
  Queue,    ///< Atomics on an address that all programs update, which the whole card makes one at a time.
};
inline constexpr size_t unit_count = 8;

/// A stretch of a role's code that runs as one: an innermost loop's body, or what lies between loops.
struct Phase {
  double times = 1;                       ///< That it runs in one program.
  std::array<double, unit_count> work{};  ///< Of all the role's warps.
  /// Along the longest chain of dependences, one warp waits for memory and for the others so often, and then so long.
  double trips = 0;
  double barriers = 0;
  double cycles = 0;
  /// For an iteration that reads from a ring: how many slots fill meanwhile.
  double slots_ahead = 0;
  bool has_dots = false;
  bool is_setup = false;  ///< It runs once in a block, however many programs that takes.
};

struct Role {
  std::vector<Phase> phases;
  int warps = 0;
  int registers = 0;  ///< That a thread needs.
};

/// What one program asks of a multiprocessor, read from its thread IR.
struct Demand {
  Role compute;
  Role producer;  ///< Without warps if there is none.
  Role issuer;    ///< The same, for a warp that only starts dots.
};

/// A loop whose length is not constant is taken to run for so many `iterations`.
Demand measure_demand(const Program& program, const Target& target, double iterations);

}  // namespace tegula::gpu
