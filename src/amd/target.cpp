#include "amd/target.h"

#include <charconv>

namespace tegula::amd {

std::string chip_name(int chip) {
  char digits[8];
  return "gfx" + std::string(digits, std::to_chars(digits, std::end(digits), chip, 16).ptr);
}

gpu::Target target(int chip) {
  constexpr int lanes = 64, simds = 4, registers_per_lane = 512, lds_bytes = 64 * 1024;
  return {.lanes = lanes,
          .registers_per_multiprocessor = simds * lanes * registers_per_lane,
          .shared_bytes_per_block = lds_bytes,
          .shared_bytes_per_multiprocessor = lds_bytes,
          .wide_read_lanes = {1, 2, 20},
          .has_buffer_accesses = true,
          .has_square_dots = true,
          .has_dense_square_dots = chip == mi300,
          .has_vector_atomics = true};
}

}  // namespace tegula::amd
