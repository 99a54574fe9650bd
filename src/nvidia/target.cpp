#include "nvidia/target.h"

#include <algorithm>
#include <map>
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
                        .has_narrow_sums = is_float8(factor),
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

/// A register holds one double, and there is one step along K for each of four lanes.
MatrixInstruction double_mma() {
  MatrixInstruction row = mma({F32});
  row.factors = {F64};
  row.sums = F64;
  row.is_tf32 = false;
  row.depth /= 2;
  row.lhs_fragment.registers.pop_back();
  row.rhs_fragment.registers.pop_back();
  return row;
}

/// Each of its warps holds what it would for `mma.sync`.
MatrixInstruction wgmma(const SmallVector<ir::Scalar, 2>& factors) {
  MatrixInstruction row = mma(factors);
  row.name = "wgmma";
  row.op = ir::Opcode::Wgmma;
  row.warps = 4;
  row.rows *= row.warps;
  row.most_columns = 256;
  row.is_async = true;
  row.turns_operands = bit_width(factors[0]) == 16;
  return row;
}

/// Its sums are loaded in the fragments of `wgmma`, and a left operand is stored from them.
MatrixInstruction umma(const SmallVector<ir::Scalar, 2>& factors) {
  MatrixInstruction row = wgmma(factors);
  row.name = "tcgen05.mma";
  row.op = ir::Opcode::Umma;
  row.uses_columns = true;
  row.has_narrow_sums = false;
  // float32 would need a swizzle of its own.
  row.turns_operands = bit_width(factors[0]) < 32;
  return row;
}

/// The forms of an instruction for 8-bit floats that take scales: MXFP8, MXFP4 and NVFP4.
std::array<MatrixInstruction, 3> with_scales(MatrixInstruction row) {
  row.has_narrow_sums = false;
  row.scale_block = 32;
  MatrixInstruction packed = row;
  packed.factors = {I8};
  packed.format = ir::FactorFormat::E2M1;
  packed.turns_operands = !row.is_async;
  MatrixInstruction finer = packed;
  finer.scale_block = 16;
  finer.scales = F8E4M3;
  return {row, packed, finer};
}

bool has_tensor_memory(int capability) { return capability == 100 || capability == 103 || capability == 110; }

std::vector<MatrixInstruction> matrix_instructions(int capability) {
  const SmallVector<ir::Scalar, 2> float8{F8E4M3, F8E5M2};
  std::vector<MatrixInstruction> table;
  if (capability == 90) table = {wgmma({F16}), wgmma({BF16}), wgmma({F32}), wgmma({I8}), wgmma(float8)};
  if (has_tensor_memory(capability)) table = {umma({F16}), umma({BF16}), umma({F32}), umma(float8)};
  if (has_tensor_memory(capability) && capability != 103) table.push_back(umma({I8}));
  table.insert(table.end(), {mma({F16}), mma({BF16}), mma({F32}), mma({I8})});
  // The others that take the instruction only widen its operands, which we can do as well.
  if (capability == 89 || capability / 10 == 12) table.push_back(mma(float8));
  // The others have as few units for doubles with it as without.
  if (capability == 80 || capability == 90 || capability == 100) table.push_back(double_mma());
  if (has_tensor_memory(capability) || capability / 10 == 12)
    std::ranges::copy(with_scales(capability / 10 == 12 ? mma(float8) : umma(float8)), std::back_inserter(table));
  return table;
}

constexpr Generation generations[] = {
    {80, "8.4", 164},        {86, "8.4", 100},        {87, "8.4", 164},        {89, "8.4", 100},
    {90, "8.4", 228, true},  {100, "8.6", 228, true}, {103, "8.8", 228, true}, {110, "9.0", 228, true},
    {120, "8.7", 100, true}, {121, "8.8", 100, true},
};

}  // namespace

Generation generation_of(int capability) {
  const Generation* known = std::ranges::find(generations, capability, &Generation::capability);
  return known != std::end(generations) ? *known : Generation{capability < 90 ? 86 : 90, "8.4", 100};
}

bool is_known(int capability) { return std::ranges::count(generations, capability, &Generation::capability) != 0; }

gpu::Target target(int capability, bool only_proven, int shared_bytes) {
  static const auto& tables = *[] {
    auto* all = new std::map<std::pair<int, bool>, std::vector<MatrixInstruction>>;
    for (const Generation& known : generations) {
      auto& proven = (*all)[{known.capability, true}] = (*all)[{known.capability, false}] =
          matrix_instructions(known.capability);
      std::erase_if(proven, [](const MatrixInstruction& row) { return row.uses_columns || row.scale_block != 0; });
    }
    return all;
  }();
  constexpr int plainest = 86;
  Generation generation = generation_of(capability);
  int kibibytes = shared_bytes != 0 ? shared_bytes / 1024 + 1 : generation.shared_kibibytes;
  // Those of a generation's fastest cards. A plan that keeps them busy keeps the slower ones busy too.
  gpu::Rates rates{
      .are_measured = true, .spills_are_timed = capability < 100, .products = kibibytes > 164 ? 2048.0 : 1024.0};
  if (capability == 90) rates.synchronous_share = 0.62;
  if (has_tensor_memory(capability)) rates.products = 4096, rates.synchronous_share = 0.25;
  // The driver keeps 1 KiB of each block's share.
  return {.shared_bytes_per_block = (kibibytes - 1) * 1024,
          .shared_bytes_per_multiprocessor = kibibytes * 1024,
          .tensor_columns = has_tensor_memory(capability) && !only_proven ? 512 : 0,
          .has_async_copies = true,
          .has_tensor_copies = generation.is_exclusive,
          .has_multicast = capability == 90 || has_tensor_memory(capability),
          .has_lane_reductions = true,
          .has_matrix_loads = true,
          .has_matrix_stores = capability >= 90,
          .has_vector_atomics = capability >= 90,
          .matrix_units = "tensor cores",
          .matrix_instructions = tables.at({is_known(capability) ? capability : plainest, only_proven}),
          .rates = rates};
}

bool is_exclusive(std::string_view ptx) {
  size_t line = ptx.find("\n.target ");
  return line != ptx.npos && ptx.substr(0, ptx.find('\n', line + 1)).ends_with('a');
}

}  // namespace tegula::nvidia
