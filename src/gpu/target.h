#pragma once

namespace tegula::gpu {

/// What the shared GPU code may know of a machine. It never asks who made it.
struct Target {
  int lanes = 32;  ///< Of a warp.
  int max_threads = 1024;
  int registers_per_multiprocessor = 65536;
  int shared_bytes_per_block = 0;
  int shared_bytes_per_multiprocessor = 0;
  bool has_group_dots = false;     ///< Asynchronous dots by four warps, on operands in shared memory.
  bool has_tensor_copies = false;  ///< A copy engine for boxes, with barriers that count bytes.
  bool has_matrix_stores = false;
  bool has_vector_atomics = false;  ///< Sums of adjacent floats.
};

}  // namespace tegula::gpu
