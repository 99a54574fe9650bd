#pragma once

#include <array>

namespace tegula::gpu {

/// What the shared GPU code may know of a machine. It never asks who made it.
struct Target {
  int lanes = 32;  ///< Of a warp.
  int max_threads = 1024;
  int registers_per_multiprocessor = 65536;
  int shared_bytes_per_block = 0;
  int shared_bytes_per_multiprocessor = 0;
  /// Shared memory serves a 16-byte read to eight lanes at once: those that these span by XOR.
  std::array<unsigned, 3> wide_read_lanes = {1, 2, 4};
  bool has_async_copies = false;       ///< From global to shared memory, past the registers.
  bool has_buffer_accesses = false;    ///< A shared base and 32-bit offsets, with a range check that serves as a mask.
  bool has_square_dots = false;        ///< Matrix instructions of 16 x 16 and 32 x 32, for a warp of 64 lanes.
  bool has_dense_square_dots = false;  ///< These also take eight 8-bit numbers or two tf32 from a lane.
  bool has_group_dots = false;         ///< Asynchronous dots by four warps, on operands in shared memory.
  bool has_tensor_copies = false;      ///< A copy engine for boxes, with barriers that count bytes.
  bool has_matrix_loads = false;
  bool has_matrix_stores = false;
  bool has_vector_atomics = false;  ///< Sums of adjacent floats.
};

}  // namespace tegula::gpu
