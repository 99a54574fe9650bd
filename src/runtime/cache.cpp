#include "runtime/cache.h"

#include "compiler/libraries.h"
#include "compiler/pipeline.h"
#include "compiler/trace.h"
#include "ir/text.h"
#include "support/sha256.h"
#include "support/system.h"
#include "support/text.h"

namespace tegula::runtime {
namespace {

compiler::Artifact compile_through(const std::string& file, const ir::Function& kernel, const compiler::Target& target,
                                   const ir::Options& options) {
  std::string folder = cache_folder();
  if (folder.empty()) return compiler::compile(kernel, target, options);

  std::string path = concat(folder, "/", file);
  if (!compiler::dumps_requested())
    if (std::optional<compiler::Artifact> stored = compiler::deserialize(read_file(path).value_or("")))
      return std::move(*stored);
  compiler::Artifact artifact = compiler::compile(kernel, target, options);
  write_file_atomically(path, compiler::serialize(artifact));
  return artifact;
}

}  // namespace

std::string cache_folder() {
  for (const char* variable : {"TEGULA_CACHE_DIR", "TRITON_CACHE_DIR"})
    if (std::string_view folder = environment(variable); !folder.empty()) return std::string(folder);
  if (std::string_view caches = environment("XDG_CACHE_HOME"); !caches.empty())
    return concat(caches, "/tegula/kernels");
  if (std::string_view home = environment("HOME"); !home.empty()) return concat(home, "/.cache/tegula/kernels");
  return {};
}

std::string cache_key(const ir::Function& kernel, const compiler::Target& target, const ir::Options& options) {
  return sha256(compiler::describe_compilation(target, options) + compiler::describe_libraries(kernel) +
                ir::print(kernel));
}

compiler::Artifact compile_cached(const std::string& key, const ir::Function& kernel, const compiler::Target& target,
                                  const ir::Options& options) {
  return compile_through(key + "/kernel.tegula", kernel, target, options);
}

compiler::Artifact compile_general_cached(const std::string& key, const ir::Function& kernel,
                                          const compiler::Target& target, ir::Options options) {
  options.guards = false;
  return compile_through(key + "/general.tegula", kernel, target, options);
}

}  // namespace tegula::runtime
