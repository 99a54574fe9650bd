#include "compiler/trace.h"

#include <algorithm>
#include <cstdio>

#include "ir/text.h"
#include "ir/verify.h"
#include "support/error.h"
#include "support/sha256.h"
#include "support/system.h"

namespace tegula::compiler {
namespace {

constexpr const char* dump_variable = "TEGULA_DUMP";
/// Of a kernel's name, in that of its folder, which may have 255.
constexpr size_t max_name_bytes = 200;

std::string file_name_of(std::string text) {
  std::ranges::replace_if(text, [](char letter) { return letter == ' ' || letter == ':' || letter == '/'; }, '_');
  return text;
}

}  // namespace

bool dumps_requested() { return !environment(dump_variable).empty(); }

Trace::Trace(std::string_view kernel, const Target& target, std::string_view identity)
    : verifies_all_levels_(dumps_requested() || target.backend == Backend::Simulator) {
  if (!dumps_requested()) return;
  size_t length = std::min(kernel.size(), max_name_bytes);
  while (length > 0 && length < kernel.size() && (kernel[length] & 0xC0) == 0x80) --length;  // A whole character.
  std::string name = concat(kernel.substr(0, length), "-", target, "-", sha256(identity).substr(0, 8));
  folder_ = concat(environment(dump_variable), "/", file_name_of(name), "/");
}

void Trace::after_pass(std::string_view pass, const ir::Function& result) {
  // Dump first: a function that fails to verify is the one most worth reading.
  if (is_dumping()) {
    Clock::duration time = Clock::now() - started_;
    record(pass, time, "ir", ir::print(result));
  }
  try {
    if (verifies_all_levels_ || result.level == ir::Level::Tile) ir::verify(result);
  } catch (const Error& error) {
    fail(error.kind(), "after '", pass, "': ", error.what());
  }
  started_ = Clock::now();
}

void Trace::after_stage(std::string_view stage, std::string_view extension, std::string_view result) {
  if (is_dumping()) record(stage, Clock::now() - started_, extension, result);
  started_ = Clock::now();
}

void Trace::record(std::string_view stage, Clock::duration time, std::string_view extension, std::string_view result) {
  std::string name = concat(stages_ < 10 ? "0" : "", stages_, "-", file_name_of(std::string(stage)));
  ++stages_;
  char milliseconds[32];
  std::snprintf(milliseconds, sizeof milliseconds, "%9.3f ms  ", std::chrono::duration<double>(time).count() * 1e3);
  times_ += concat(milliseconds, name, result == previous_ ? " (changed nothing)\n" : "\n");
  previous_ = result;
  if (!write_file_atomically(concat(folder_, name, ".", extension), result) ||
      !write_file_atomically(folder_ + "times.txt", times_))
    fail(ErrorKind::Device, "cannot write to ", folder_, ", which ", dump_variable, " asks for");
}

}  // namespace tegula::compiler
