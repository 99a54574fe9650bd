#include "compiler/assembler.h"

#include "amd/metadata.h"
#include "compiler/assemble_once.h"
#include "compiler/machine.h"
#include "gpu/plan/occupancy.h"
#include "nvidia/ptx.h"
#include "support/error.h"

namespace tegula::compiler {
namespace {

/// Nothing if the limit on registers makes the code spill or lose its schedule, or is too low for some instruction.
std::optional<nvidia::Assembly> assemble_without_loss(const nvidia::Ptxas& ptxas, std::string_view ptx, int card) {
  try {
    nvidia::Assembly assembly = assemble_once(ptxas, ptx, card);
    if (assembly.spill_bytes == 0 && assembly.performance_notes.empty()) return assembly;
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Assembler) throw;
  }
  return std::nullopt;
}

}  // namespace

NvidiaCode Assembler::generate_for_nvidia(const gpu::Program& program) const {
  auto print = [&](int max_registers, int resident_blocks) {
    return nvidia::print_ptx(program.function,
                             {std::min(target_.capability, target_.card), max_registers, resident_blocks});
  };
  NvidiaCode result{print(program.max_registers, program.resident_blocks)};
  std::optional<nvidia::Ptxas> ptxas = nvidia::find_ptxas();
  if (!ptxas) return result;
  result.assembly = assemble_once(*ptxas, result.ptx, target_.card);
  if (result.assembly.cubin.empty() || program.max_registers != 0) return result;

  gpu::Target machine = machine_of(target_);
  gpu::Footprint block{program.function.warps * machine.lanes, result.assembly.registers,
                       program.function.shared_bytes};
  int resident = gpu::resident_blocks(machine, block), fewer = gpu::registers_for_another_block(machine, block);
  std::string other;
  // ptxas may spill to keep a resident block, and does not mind when one more register costs one.
  if (result.assembly.spill_bytes != 0 && !machine.rates.spills_are_timed && resident > 1 &&
      !program.must_stay_resident)
    other = print(0, 3 * resident / 4);
  else if (program.resident_blocks == 0 && fewer != 0)
    other = print(fewer, 0);
  std::optional<nvidia::Assembly> better =
      other.empty() ? std::nullopt : assemble_without_loss(*ptxas, other, target_.card);
  return better ? NvidiaCode{std::move(other), *std::move(better)} : result;
}

const NvidiaCode& Assembler::nvidia_code(const gpu::Program& program) {
  if (!nvidia_codes_.contains(program.plan)) nvidia_codes_.emplace(program.plan, generate_for_nvidia(program));
  return nvidia_codes_[program.plan];
}

const amd::CodeObject& Assembler::amd_code(const gpu::Program& program) {
  if (!amd_codes_.contains(program.plan))
    amd_codes_.emplace(program.plan, amd::build_code_object(program.function, target_.gfx, options_));
  return amd_codes_[program.plan];
}

std::optional<gpu::Assembled> Assembler::feedback_on(const gpu::Program& program) {
  if (!target_.is_amd()) {
    const nvidia::Assembly& assembly = nvidia_code(program).assembly;
    if (assembly.cubin.empty()) return std::nullopt;
    return gpu::Assembled{assembly.registers, assembly.spill_bytes / 4, !assembly.performance_notes.empty()};
  }
  try {
    amd::Metadata metadata = amd::read_metadata(amd_code(program).bytes);
    return gpu::Assembled{std::max(metadata.registers, 1), metadata.spill_bytes / 4};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    return std::nullopt;
  }
}

}  // namespace tegula::compiler
