#include "nvidia/ptxas.h"

#include <algorithm>
#include <charconv>
#include <cstring>

#include "nvidia/ptx.h"
#include "nvidia/spill_fault.h"
#include "support/error.h"
#include "support/programs.h"

namespace tegula::nvidia {
namespace {

/// The number in "12 bytes spill stores", given the words after it; 0 if they are absent.
int number_before(std::string_view log, std::string_view words) {
  size_t end = log.find(words);
  int number = 0;
  if (end != std::string_view::npos)
    std::from_chars(log.data() + log.rfind(' ', end - 1) + 1, log.data() + end, number);
  return number;
}

std::vector<std::string> performance_notes(std::string_view log) {
  std::vector<std::string> notes;
  for (size_t at = 0; (at = log.find("(C75", at)) != std::string_view::npos; at += notes.back().size())
    notes.emplace_back(log.substr(at, log.find('\n', at) - at));
  return notes;
}

Binary run_first_able(const Ptxas& ptxas, std::string_view ptx, int capability, const char* level) {
  for (const std::string& path : ptxas.paths) {
    try {
      return make_binary({path, "--verbose", level, "--gpu-name", architecture_name(capability), "--output-file",
                          "/proc/self/fd/1", "/proc/self/fd/0"},
                         ptx);
    } catch (const Error& error) {
      auto says = [&](const char* words) { return std::strstr(error.what(), words) != nullptr; };
      if (ptxas.is_chosen || !(says("Unsupported .version") || says("not defined for option 'gpu-name'"))) throw;
    }
  }
  return {};
}

Assembly assemble_at(const char* level, const Ptxas& ptxas, std::string_view ptx, int capability) {
  auto [cubin, log] = run_first_able(ptxas, ptx, capability, level);
  Assembly assembly{.cubin = std::move(cubin), .log = std::move(log)};
  std::string_view summary = assembly.log;
  assembly.spill_bytes = number_before(summary, " bytes spill stores");
  summary.remove_prefix(std::min(summary.find(": Used "), summary.size()));
  assembly.registers = number_before(summary, " registers");
  assembly.performance_notes = performance_notes(assembly.log);
  return assembly;
}

}  // namespace

Assembly assemble(const Ptxas& ptxas, std::string_view ptx, int capability) {
  Assembly assembly = assemble_at("-O3", ptxas, ptx, capability);
  return risks_spill_fault(ptx, assembly.spill_bytes, 0) ? assemble_at("-O1", ptxas, ptx, capability) : assembly;
}

}  // namespace tegula::nvidia
