#pragma once

#include <array>
#include <span>

#include "gpu/matrix_instruction.h"

namespace tegula::gpu {

/// The threads that share a tile.
struct Team {
  int lanes = 32;
  int warps = 4;
  int group = 4;  ///< The target's `schedulers`.

  int threads() const { return lanes * warps; }
};

/// How fast one multiprocessor is, for the cost model.
struct Rates {
  bool are_measured = false;  ///< Whether the model has been held to a card of this make. Warps stay as asked if not.
  bool spills_are_timed = false;  ///< On this generation.
  double products = 2048;         ///< Multiply-adds of 16-bit floats in a cycle, on the matrix units.
  double synchronous_share = 1;   ///< How much of that the instructions reach that take both operands from registers.
  double bytes_from_memory = 21;  ///< In a cycle, while all others load too.
};

/// What the shared GPU code may know of a machine. It never asks who made it.
struct Target {
  int lanes = 32;  ///< Of a warp.
  int max_threads = 1024;
  /// Of a multiprocessor. Each has registers of its own, so warps get and trade them in groups of so many.
  int schedulers = 4;
  int registers_per_multiprocessor = 65536;
  int registers_per_thread = 255;
  int shared_bytes_per_block = 0;
  int shared_bytes_per_multiprocessor = 0;
  int shared_banks = 32;   ///< Of 4 bytes each.
  int tensor_columns = 0;  ///< Of a multiprocessor's tensor memory, each of 128 words.
  /// Shared memory serves a 16-byte read to one lane for every four banks at once: those that these span by XOR.
  std::array<unsigned, 4> wide_read_lanes = {1, 2, 4, 8};
  bool has_async_copies = false;     ///< From global to shared memory, past the registers.
  bool has_buffer_accesses = false;  ///< A shared base and 32-bit offsets, with a range check that serves as a mask.
  bool has_buffer_copies = false;    ///< From a buffer to shared memory, where the lanes' bytes follow one another.
  bool has_tensor_copies = false;    ///< A copy engine for boxes, with barriers that count bytes.
  bool has_multicast = false;        ///< One copy of a box can serve both blocks of a cluster.
  bool has_lane_reductions = false;  ///< Of integers, over a whole warp.
  bool has_lane_swaps = false;       ///< Between the halves of 32 lanes.
  bool has_turning_reads = false;    ///< Of 4 x 16 matrices of 16-bit elements in shared memory.
  bool has_matrix_loads = false;
  bool has_matrix_stores = false;
  bool has_vector_atomics = false;                         ///< Sums of adjacent floats.
  std::string_view matrix_units;                           ///< What its maker calls them.
  std::span<const MatrixInstruction> matrix_instructions;  ///< The fastest first.
  Rates rates;

  /// Whether the threads can fill a ring in shared memory, several iterations ahead.
  bool fills_rings() const { return has_async_copies || has_buffer_copies; }
  Team team_of(int warps) const { return {lanes, warps, schedulers}; }
};

}  // namespace tegula::gpu
