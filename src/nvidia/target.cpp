#include "nvidia/target.h"

#include <algorithm>
#include <vector>

namespace tegula::nvidia {
namespace {

using gpu::MatrixInstruction;
using enum ir::Scalar;

/// Each takes 32 bytes along K, in registers of 4.
MatrixInstruction mma(SmallVector<ir::Scalar, 2> factors) {
  ir::Scalar factor = factors[0];
  int32_t word = 4 / byte_width(factor);
  MatrixInstruction row{.name = "mma.sync",
                        .op = ir::Opcode::Mma,
                        .factors = factors,
                        .sums = factor == I8 ? I32 : F32,
                        .is_tf32 = factor == F32,
                        .takes_unsigned = true,
                        .rows = 16,
                        .columns = 8,
                        .depth = 8 * word,
                        .turns_operands = true,
                        .sum_fragment = {{{0, 1}, {8, 0}}, {{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}}},
                        .lhs_fragment = {.lanes = {{0, word}, {0, 2 * word}, {1, 0}, {2, 0}, {4, 0}}},
                        .rhs_fragment = {.lanes = {{word, 0}, {2 * word, 0}, {0, 1}, {0, 2}, {0, 4}}}};
  for (int32_t k = 1; k < word; k *= 2) {
    row.lhs_fragment.registers.push_back({0, k});
    row.rhs_fragment.registers.push_back({k, 0});
  }
  row.lhs_fragment.registers.push_back({8, 0});
  row.lhs_fragment.registers.push_back({0, 4 * word});
  row.rhs_fragment.registers.push_back({4 * word, 0});
  return row;
}

/// Each of its warps holds what it would for `mma.sync`.
MatrixInstruction wgmma(const SmallVector<ir::Scalar, 2>& factors) {
  MatrixInstruction row = mma(factors);
  row.name = "wgmma";
  row.op = ir::Opcode::Wgmma;
  row.has_narrow_sums = is_float8(factors[0]);
  row.warps = 4;
  row.rows *= row.warps;
  row.most_columns = 256;
  row.is_async = true;
  row.turns_operands = bit_width(factors[0]) == 16;
  return row;
}

std::span<const MatrixInstruction> matrix_instructions(bool is_hopper) {
  static const auto& all =
      *new std::vector{wgmma({F16}), wgmma({BF16}), wgmma({F32}), wgmma({I8}), wgmma({F8E4M3, F8E5M2}),
                       mma({F16}),   mma({BF16}),   mma({F32}),   mma({I8})};
  return {is_hopper ? all.begin() : std::ranges::find(all, ir::Opcode::Mma, &MatrixInstruction::op), all.end()};
}

}  // namespace

gpu::Target target(int capability) {
  bool hopper = capability == 90;
  int kibibytes = hopper ? 228 : capability == 80 ? 164 : 100;
  // The driver keeps 1 KiB of each block's share.
  return {.shared_bytes_per_block = (kibibytes - 1) * 1024,
          .shared_bytes_per_multiprocessor = kibibytes * 1024,
          .has_async_copies = true,
          .has_tensor_copies = hopper,
          .has_matrix_loads = true,
          .has_matrix_stores = hopper,
          .has_vector_atomics = hopper,
          .matrix_units = "tensor cores",
          .matrix_instructions = matrix_instructions(hopper)};
}

}  // namespace tegula::nvidia
