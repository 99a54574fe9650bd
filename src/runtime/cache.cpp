#include "runtime/cache.h"

#include "compiler/libraries.h"
#include "compiler/trace.h"
#include "ir/text.h"
#include "runtime/cpu/first_use.h"
#include "support/fork.h"
#include "support/sha256.h"
#include "support/system.h"
#include "support/text.h"

namespace tegula::runtime {
namespace {

compiler::Artifact compile_through(const std::string& file, const ir::Function& kernel, const compiler::Target& target,
                                   const ir::Options& options, const compiler::Screen& screen = nullptr) {
  DelayFork whole;
  // The first line is the file's own name, so that one in the wrong place is not taken for the right one.
  std::string heading = file + "\n";
  bool must_compile = compiler::dumps_requested() || environment_flag("TRITON_ALWAYS_COMPILE");
  std::string bytes = must_compile ? "" : read_cached(file).value_or("");
  if (bytes.starts_with(heading))
    if (std::optional<compiler::Artifact> stored =
            compiler::deserialize(std::string_view(bytes).substr(heading.size())))
      return std::move(*stored);
  if (target.backend == compiler::Backend::Cpu) cpu::check_extensions_for(kernel);
  compiler::Artifact artifact = compiler::compile(kernel, target, options, screen);
  write_cached(file, heading + compiler::serialize(artifact));
  return artifact;
}

}  // namespace

std::string cache_key(const ir::Function& kernel, const compiler::Target& target, const ir::Options& options) {
  DelayFork whole;
  return sha256(compiler::describe_compilation(target, options) + compiler::describe_libraries(kernel) +
                ir::print(kernel));
}

compiler::Artifact compile_cached(const std::string& key, const ir::Function& kernel, const compiler::Target& target,
                                  const ir::Options& options, const compiler::Screen& screen) {
  return compile_through(key + "/kernel.tegula", kernel, target, options, screen);
}

compiler::Artifact compile_general_cached(const std::string& key, const ir::Function& kernel,
                                          const compiler::Target& target, ir::Options options) {
  options.guards = false;
  return compile_through(key + "/general.tegula", kernel, target, options);
}

}  // namespace tegula::runtime
