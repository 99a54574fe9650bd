#include "compiler/explain.h"

#include <algorithm>
#include <map>
#include <utility>

#include "amd/metadata.h"
#include "analysis/dependences.h"
#include "compiler/assembler.h"
#include "compiler/machine.h"
#include "compiler/pipeline.h"
#include "compiler/settle.h"
#include "cpu/explain.h"
#include "gpu/explain/explain.h"
#include "gpu/plan/occupancy.h"
#include "nvidia/ptxas.h"
#include "passes/passes.h"
#include "support/error.h"
#include "support/system.h"

namespace tegula::compiler {
namespace {

using namespace ir;

/// A helper's ops share their locations among its calls. Each op's number, from 1, takes the place of its column, which
/// tells them apart through every pass.
void number_ops(Function& function) {
  for (uint32_t index = 0; index < function.op_count(); ++index) function.op({index}).location.column = index + 1;
}

std::string subject_of(const Function& function, const analysis::Dependences& dependences, const Op& op) {
  std::string subject = concat(info(op.code).text, ' ');
  if (op.code == Opcode::Dot)
    return concat(subject, function.type(op.operands[0]), " x ", function.type(op.operands[1]));
  if (info(op.code).rule != TypeRule::Memory) return concat(subject, function.type(op.result()));
  analysis::Roots roots = dependences.roots(op.operands[0]);
  std::vector<std::string> names;
  for (uint16_t parameter : roots.parameters) names.push_back(function.parameters[parameter].name);
  if (roots.unknown) names.emplace_back("a raw pointer");
  return concat(subject, function.type(op.operands[2]), op.code == Opcode::Load ? " from " : " to ",
                join(names, " or "));
}

/// Without its indentation; empty if the file is gone.
std::string source_line(const std::string& path, uint32_t line) {
  std::string text = read_file(path).value_or("") + '\n';
  size_t start = 0;
  while (--line > 0 && start < text.size()) start = text.find('\n', start) + 1;
  start = text.find_first_not_of(" \t", start);
  return start == std::string::npos ? "" : text.substr(start, text.find_first_of("\r\n", start) - start);
}

std::string section(std::string title, const std::vector<std::string>& lines) {
  std::string text;
  for (const std::string& line : lines) {
    title.resize(11, ' ');
    text += concat("  ", std::exchange(title, ""), line, '\n');
  }
  return text;
}

std::string by_line(const Function& function, std::vector<Remark> remarks) {
  std::ranges::stable_sort(remarks, {}, [](const Remark& remark) { return remark.location.column; });
  analysis::Dependences dependences(function);
  std::map<std::pair<uint32_t, uint32_t>, std::vector<std::string>> lines;
  for (const auto& [location, outcome, misses, subject] : remarks) {
    std::string text =
        concat("  ", subject.empty() ? subject_of(function, dependences, function.op({location.column - 1})) : subject,
               ": ", outcome, '\n');
    for (const Miss& miss : misses) {
      text += concat("    no ", miss.form, ": ", miss.reason, '\n');
      if (text.find(miss.advice) == std::string::npos) text += concat("      try: ", miss.advice, '\n');
    }
    std::vector<std::string>& entries = lines[{location.file, location.line}];
    if (std::ranges::count(entries, text) == 0) entries.push_back(text);
  }
  std::string text;
  for (const auto& [place, entries] : lines) {
    auto [file, line] = place;
    text += line == 0
                ? "\nno source line\n"
                : concat('\n', function.files[file], ':', line, ": ", source_line(function.files[file], line), '\n');
    text += join(entries, "");
  }
  return text;
}

/// What the binary takes of a thread.
struct Usage {
  int registers = 0;  ///< 0 if there is no binary; a note then says why.
  int spill_bytes = 0;
  std::vector<std::string> notes;
};

Usage nvidia_usage(const nvidia::Assembly& assembly) {
  if (!nvidia::find_ptxas()) return {.notes = {"registers and spills are unknown without ptxas"}};
  if (assembly.cubin.empty()) return {.notes = {"registers and spills are unknown, since ptxas is too old"}};
  Usage usage{std::max(assembly.registers, 1), assembly.spill_bytes};
  for (const std::string& note : assembly.performance_notes) usage.notes.push_back("ptxas: " + note);
  return usage;
}

Usage amd_usage(const gpu::Program& program, Assembler& assembler) {
  try {
    amd::Metadata metadata = amd::read_metadata(assembler.amd_code(program).bytes);
    return {std::max(metadata.registers, 1), metadata.spill_bytes};
  } catch (const Error& error) {
    if (error.kind() != ErrorKind::Unsupported) throw;
    return {.notes = {concat("registers and spills are unknown: ", error.what())}};
  }
}

std::vector<std::string> gpu_resources(const gpu::Program& program, const Target& target, Assembler& assembler) {
  gpu::Target machine = machine_of(target);
  auto [registers, spill_bytes, lines] =
      target.is_amd() ? amd_usage(program, assembler) : nvidia_usage(assembler.nvidia_code(program).assembly);
  std::string shared =
      concat(program.function.shared_bytes, " of ", machine.shared_bytes_per_block, " bytes of shared memory");
  if (registers == 0) return {shared, lines[0]};
  lines.insert(
      lines.begin(),
      {concat(registers, " registers per thread, ",
              spill_bytes ? concat(spill_bytes, " bytes spilled; try smaller tiles or more warps") : "no spills"),
       shared,
       concat("blocks per multiprocessor: at most ",
              gpu::resident_blocks(
                  machine, {program.function.warps * machine.lanes, registers, program.function.shared_bytes}))});
  return lines;
}

std::string explain_passes(const Function& written, const Target& target, const Options& asked) {
  if (target.backend == Backend::Interpreter) return "  The interpreter runs the ops as they are written.\n";
  auto [kernel, options] = settle(written, target, asked);
  Function optimized = passes::optimize(kernel, [](std::string_view, const Function&) {});
  number_ops(optimized);
  Explanation explanation;
  std::vector<std::string> plan, resources;
  if (target.backend == Backend::Cpu) {
    explanation = cpu::explain(optimized, cpu::host_target());
  } else {
    gpu::Target machine = machine_of(target);
    Assembler assembler(target, options);
    gpu::Assemble assemble = assembler.feedback();
    gpu::Program program = gpu::explain(optimized, machine, options, assemble, explanation);
    plan = gpu::explain_plan(optimized, machine, options, assemble);
    resources = gpu_resources(program, target, assembler);
  }
  return section("plan", plan) + section("schedule", explanation.schedule) + section("guards", explanation.guards) +
         section("resources", resources) + by_line(optimized, std::move(explanation.remarks));
}

}  // namespace

std::string explain(const Function& kernel, const Target& target, const Options& options) {
  std::string text;
  run_passes(kernel, [&] { text = explain_passes(kernel, target, options); });
  return text;
}

std::vector<std::string> list_plans(const Function& written, const Target& target, const Options& asked) {
  constexpr double hopeless = 1.6;
  std::vector<std::string> plans;
  run_passes(written, [&] {
    auto [kernel, options] = settle(written, target, asked);
    Assembler assembler(target, options);
    std::vector<gpu::RatedPlan> all =
        gpu::rate_plans(passes::optimize(kernel, {}), machine_of(target), options, assembler.feedback());
    for (const gpu::RatedPlan& rated : all)
      if (rated.is_plain || rated.estimate.cycles < hopeless * all[0].estimate.cycles)
        plans.push_back(concat(rated.plan, rated.is_plain ? ",plain" : ""));
  });
  return plans;
}

}  // namespace tegula::compiler
