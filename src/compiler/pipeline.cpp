#include "compiler/pipeline.h"

#include <algorithm>
#include <set>

#include "amd/code_object.h"
#include "amd/installation.h"
#include "amd/metadata.h"
#include "analysis/effects.h"
#include "compiler/assembler.h"
#include "compiler/checks.h"
#include "compiler/machine.h"
#include "compiler/settle.h"
#include "compiler/trace.h"
#include "cpu/compile.h"
#include "gpu/pipeline.h"
#include "ir/rewriter.h"
#include "ir/text.h"
#include "nvidia/installation.h"
#include "nvidia/ptx.h"
#include "nvidia/ptxas.h"
#include "passes/passes.h"
#include "support/build_id.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/stack.h"
#include "support/system.h"

namespace tegula::compiler {
namespace {

bool needs_gpu_binary(const Target& target) {
  return !target.runs_on_host() || (target.backend == Backend::Simulator && environment_flag("TEGULA_ASSEMBLE"));
}

/// Any pass may have a switch of its own in the environment, so all of ours count but those known not to steer one.
std::string describe_switches() {
  std::set<std::string_view> switches;
  for (char** entry = Environment::entries(); *entry; ++entry) {
    std::string_view setting = *entry;
    std::string_view name = setting.substr(0, setting.find('='));
    if (name.starts_with("TEGULA_") && !name.starts_with("TEGULA_CACHE_") && name != "TEGULA_DUMP" &&
        name != "TEGULA_TARGET")
      switches.insert(setting);
  }
  return concat("switches ", join(switches, " "), "\n");
}

bool makes_raw_pointer(const ir::Function& function, const ir::Op& op) {
  using enum ir::Opcode;
  if (op.code != Load && op.code != Bitcast && op.code != Atomic && op.code != CompareExchange && op.code != InlineAsm)
    return false;
  auto holds = [&](const ir::Values& values, ir::Scalar element) {
    return std::ranges::any_of(values, [&](ir::Value value) { return function.type(value).element == element; });
  };
  return holds(op.results, ir::Scalar::Ptr) || (op.get(ir::Attr::Impure) && holds(op.operands, ir::Scalar::I64));
}

void generate_cpu_code(const ir::Function& function, bool is_settled, Trace& trace, Artifact& artifact) {
  cpu::Folds folds = is_settled ? cpu::Folds::Settled : cpu::Folds::Open;
  auto generate = [&](cpu::Output output) { return cpu::compile(function, cpu::trusted_host_target(), output, folds); };
  if (trace.is_dumping()) {
    trace.after_stage("llvm", "ll", generate(cpu::Output::LlvmIr));
    trace.after_stage("assembly", "s", generate(cpu::Output::Assembly));
  }
  artifact.code = generate(cpu::Output::Object);
  trace.after_stage("object", "o", artifact.code);
}

void keep_nvidia_code(const NvidiaCode& code, Trace& trace, Artifact& artifact) {
  const auto& [ptx, assembly] = code;
  trace.after_stage("ptx", "ptx", ptx);
  artifact.entry = nvidia::entry_name(artifact.name);
  artifact.listings.push_back({"ptx", ptx});
  if (assembly.cubin.empty()) return;
  trace.after_stage("ptxas", "cubin", assembly.cubin);
  trace.after_stage("ptxas", "log", assembly.log);
  if (artifact.target.backend == Backend::Simulator && !assembly.performance_notes.empty())
    fail(ErrorKind::Assembler, "ptxas undid the schedule of ", artifact.name, ":\n",
         join(assembly.performance_notes, "\n"));
  artifact.code = assembly.cubin;
  artifact.registers = assembly.registers;
  artifact.spill_bytes = assembly.spill_bytes;
}

void keep_amd_code(amd::CodeObject object, Trace& trace, Artifact& artifact) {
  trace.after_stage("llvm", "ll", object.llvm_ir);
  trace.after_stage("code-object", "hsaco", object.bytes);
  artifact.listings.push_back({"llir", std::move(object.llvm_ir)});
  artifact.listings.push_back({"amdgcn", amd::disassemble(object.bytes, artifact.target.gfx)});
  trace.after_stage("disassembly", "s", artifact.listings.back().text);
  amd::Metadata metadata = amd::read_metadata(object.bytes);
  artifact.registers = metadata.registers;
  artifact.spill_bytes = metadata.spill_bytes;
  if (artifact.target.backend == Backend::Simulator) artifact.listings.push_back({"hsaco", object.bytes});
  artifact.code = std::move(object.bytes);
}

Artifact run_pipeline(const ir::Function& written, const Target& target, const ir::Options& asked, bool is_settled,
                      Screen screen) {
  Artifact artifact{.name = written.name, .entry = written.name, .target = target};
  artifact.listings.push_back({"tile", ir::print(written)});
  Trace trace(written.name, target, artifact.listings[0].text + describe_compilation(target, asked));
  ir::PassObserver observe = [&](std::string_view pass, const ir::Function& result) { trace.after_pass(pass, result); };
  observe("front end", written);

  auto [kernel, options] = is_settled ? Settled{written, asked} : settle(written, target, asked);
  if (asked.shifts_programs) kernel = passes::shift_programs(kernel);
  observe("settle", kernel);
  ir::Function optimized = passes::optimize(kernel, observe);
  artifact.listings.push_back({"optimized", ir::print(optimized)});
  summarize(optimized, artifact);

  switch (target.backend) {
    // The reference runs no pass's output, so that it can show a pass to be wrong.
    case Backend::Interpreter: artifact.code = ir::print(kernel); break;
    case Backend::Cpu: generate_cpu_code(optimized, is_settled, trace, artifact); break;
    case Backend::Amd:
    case Backend::Nvidia:
    case Backend::Simulator: {
      gpu::Target machine = machine_of(target);
      bool needs_binary = needs_gpu_binary(target);
      Assembler assembler(target, options);
      auto assemble = [&](const gpu::Program& program) {
        if (screen) std::exchange(screen, nullptr)(program);
        return needs_binary ? assembler.feedback_on(program) : std::nullopt;
      };
      gpu::Program program =
          gpu::compile(optimized, machine, options, trace.sees_all_levels() ? observe : nullptr, assemble);
      artifact.listings.push_back({"plan", concat(program.plan)});
      artifact.recipe = program.recipe;
      artifact.needs_pieces = program.needs_pieces;
      artifact.threads = program.function.warps * machine.lanes;
      artifact.shared_bytes = program.function.shared_bytes;
      artifact.max_registers = program.max_registers;
      if (needs_binary && target.is_amd()) keep_amd_code(assembler.amd_code(program), trace, artifact);
      if (needs_binary && !target.is_amd()) keep_nvidia_code(assembler.nvidia_code(program), trace, artifact);
      if (target.backend == Backend::Simulator) artifact.code = ir::print(program.function);
      break;
    }
  }
  if (options.checked && !options.plain_abi) add_checks(kernel, options, artifact);
  return artifact;
}

}  // namespace

void summarize(const ir::Function& function, Artifact& artifact) {
  std::vector<analysis::ParameterEffects> effects = analysis::parameter_effects(function);
  const ir::Values& values = function.block(ir::Function::body()).arguments;
  for (size_t i = 0; i < values.size(); ++i)
    artifact.parameters.push_back({.name = function.parameters[i].name,
                                   .is_pointer = function.type(values[i]).element == ir::Scalar::Ptr,
                                   .read = effects[i].reads,
                                   .written = effects[i].writes,
                                   .has_atomics = effects[i].has_atomics,
                                   .has_device_atomics = effects[i].has_device_atomics});
  function.walk([&](const ir::Op& op) {
    artifact.uses_raw_pointers |= makes_raw_pointer(function, op);
    if (op.code == ir::Opcode::Assert)
      artifact.assert_messages.push_back(concat(function.describe(op.location), ": ", op.text));
  });
}

void run_passes(const ir::Function& kernel, const std::function<void()>& passes) {
  constexpr size_t least_bytes = 2 << 20;
  constexpr size_t bytes_per_op = 4 << 10;
  run_with_stack(least_bytes + kernel.op_count() * bytes_per_op, passes);
}

Artifact compile(const ir::Function& kernel, const Target& target, const ir::Options& options, const Screen& screen) {
  Artifact artifact;
  run_passes(kernel, [&] { artifact = run_pipeline(kernel, target, options, false, screen); });
  return artifact;
}

Artifact compile_settled(const ir::Function& kernel, const Target& target, const ir::Options& options) {
  Artifact artifact;
  run_passes(kernel, [&] { artifact = run_pipeline(kernel, target, options, true, nullptr); });
  return artifact;
}

std::string describe_compilation(const Target& target, const ir::Options& options) {
  std::string text = concat("build ", build_id(), "\ntarget ", target, "\nfp_fusion ", int{options.fp_fusion}, "\n");
  if (options.checked && !options.plain_abi) text += "checked\n";
  if (target.backend == Backend::Cpu) text += concat("instructions ", cpu::host_target().name, "\n");
  if (target.is_amd())
    text += concat("waves ", options.waves_per_eu, "\ninstruction_rows ", options.matrix_instr_nonkdim, "\n");
  if (target.only_proven) text += "only_proven\n";
  if (target.shared_bytes != 0) text += concat("shared_bytes ", target.shared_bytes, "\n");
  if (options.shifts_programs) text += "shifts_programs\n";
  if (target.is_gpu())
    text += concat("warps ", options.num_warps, "\nstages ", options.num_stages, "\nregisters ", options.max_registers,
                   "\nguards ", int{options.guards}, "\nplain_abi ", int{options.plain_abi}, "\nscale ", options.scale,
                   "\n");
  if (needs_gpu_binary(target) && target.is_amd()) text += amd::describe_installation();
  if (needs_gpu_binary(target) && !target.is_amd()) {
    std::optional<nvidia::Ptxas> ptxas = nvidia::find_ptxas();
    text += concat("assembler ", ptxas ? ptxas->identity : "driver", "\nlibdevice ",
                   file_identity(nvidia::find_libdevice()), "\n");
  }
  return text + describe_switches();
}

}  // namespace tegula::compiler
