// What the lanes of a wave do together: shuffles, barriers and matrix instructions.

#include <llvm-c/Core.h>

#include "amd/kernel.h"
#include "support/error.h"

namespace tegula::amd {
namespace {

using ir::Shuffle;

// Patterns by which an instruction may take its operand from another lane, for free. A row has 16 lanes, in 4 banks.
constexpr int from_higher_in_row = 0x100, from_lower_in_row = 0x110, around_the_row = 0x120;
constexpr int from_next_lane = 0x130, from_previous_lane = 0x138;
constexpr int all_banks = 0xF, odd_banks = 0xA;

/// Lanes outside `banks`, and those whose source does not exist, get `old`; it is absent if there are none.
Reg from_neighbour(Kernel& kernel, Reg value, int pattern, Reg old = {}, int banks = all_banks) {
  LLVMTypeRef type = kernel.out.type(i32);
  return kernel.intrinsic("update.dpp",
                          {old ? old : kernel.wrap(LLVMGetPoison(type)), value, kernel.word(pattern), kernel.word(0xF),
                           kernel.word(banks), kernel.out.boolean(!old)},
                          {type});
}

/// Nothing if it takes the general permutation, which goes through the unit that serves shared memory.
Reg shuffle_by_constant(Kernel& kernel, Reg value, Shuffle how, int lane) {
  if (how == Shuffle::Index) return llvm::intrinsic("llvm.amdgcn.readlane", {value}, {kernel.word(lane % wave_lanes)});
  if (how != Shuffle::Xor)
    return lane == 1 ? from_neighbour(kernel, value, how == Shuffle::Up ? from_previous_lane : from_next_lane, value)
                     : Reg();
  if (lane < 4) return from_neighbour(kernel, value, lane | (1 ^ lane) << 2 | (2 ^ lane) << 4 | (3 ^ lane) << 6);
  if (lane == 4)
    return from_neighbour(kernel, value, from_lower_in_row + 4, from_neighbour(kernel, value, from_higher_in_row + 4),
                          odd_banks);
  if (lane == 8) return from_neighbour(kernel, value, around_the_row + 8);
  // Within each half of the wave: masks to AND, OR and XOR the lane's number with.
  return lane < 32 ? kernel.intrinsic("ds.swizzle", {value, kernel.word(0x1F | lane << 10)}) : Reg();
}

Reg shuffle(Kernel& kernel, Reg value, Shuffle how, Reg lane) {
  if (std::optional<int64_t> known = lane.constant(); known >= 0 && known < wave_lanes)
    if (Reg moved = shuffle_by_constant(kernel, value, how, static_cast<int>(*known))) return moved;
  Reg own = kernel.thread_id() & (wave_lanes - 1);
  Reg source = how == Shuffle::Index ? lane
               : how == Shuffle::Xor ? own ^ lane
               : how == Shuffle::Up  ? own - lane
                                     : own + lane;
  source = select(compare(ir::Compare::ULt, source, kernel.word(wave_lanes)), source, own);
  return kernel.intrinsic("ds.bpermute", {source << 2, value});
}

Regs multiply(Kernel& kernel, const Op& op, const Regs& in) {
  auto type = op.get<Scalar>(Attr::LhsType);
  int rows = op.results.size() == 4 ? 16 : 32;
  int elements = in[0].lane().bits / bit_width(type);
  auto kind = [](Scalar fnuz) { return fnuz == Scalar::F8E4M3Fnuz ? ".fp8" : ".bf8"; };
  std::string suffix = concat(type);
  if (type == Scalar::BF16) suffix = "bf16.1k";
  if (type == Scalar::I8 && elements == 8) suffix = ".i8";
  if (type == Scalar::F32 && elements == 2) suffix = ".xf32";
  if (is_float8(type)) suffix = concat(kind(type), kind(op.get<Scalar>(Attr::RhsType)));

  llvm::Lane factor = bit_width(type) == 8 ? in[0].lane() : type == Scalar::F16 ? f16 : llvm::lane_of(type);
  Reg none = kernel.word(0);  // No block is broadcast, and no lanes are swizzled.
  Reg sums = kernel.intrinsic(
      concat("mfma.", kernel.scalar(op.result()), '.', rows, 'x', rows, 'x', elements * wave_lanes / rows, suffix),
      {in[0].bitcast(factor), in[1].bitcast(factor), kernel.gather(in.from(2)).bitcast(in[2].lane()), none, none,
       none});
  return kernel.scatter(sums, op.results);
}

void synchronize(Kernel& kernel, std::string_view barrier, std::string_view scope) {
  fence(kernel, ir::Ordering::Release, scope);
  kernel.intrinsic(barrier);
  fence(kernel, ir::Ordering::Acquire, scope);
}

}  // namespace

Regs translate_cooperative(Kernel& kernel, const Op& op, const Regs& in) {
  switch (op.code) {
    case Opcode::ShuffleLanes:
      return {shuffle(kernel, in[0].bitcast(i32), op.get<Shuffle>(Attr::Shuffle), in[1]).bitcast(in[0].lane())};
    case Opcode::Mfma: return multiply(kernel, op, in);
    case Opcode::SyncThreads:
      TEGULA_ASSERT(op.get(Attr::Count) == kernel.source.warps * wave_lanes);
      synchronize(kernel, "s.barrier", "workgroup");
      return {};
    case Opcode::SyncWarp: synchronize(kernel, "wave.barrier", "wavefront"); return {};
    default: fail(ErrorKind::Internal, "AMD's chips have no ", info(op.code).text);
  }
}

}  // namespace tegula::amd
