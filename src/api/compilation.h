#pragma once

#include <functional>

#include "api/call.h"
#include "compiler/artifact.h"
#include "ir/options.h"

namespace tegula::api {

/// What the front end is told, as from Python: Triton's variables in the environment count.
frontend::Settings settings_for(const compiler::Target& target, const Options& options = {}, bool debug = false);

/// A kernel that the front end has lowered for one signature and target.
struct Compilation {
  Compilation(const standalone::KernelDefinition& definition, std::span<const Form> forms, const Options& given,
              const compiler::Target& target, bool checked = false);

  /// These two go through the disk cache.
  compiler::Artifact guarded() const;
  compiler::Artifact general() const;

  ir::Function function;
  compiler::Target target;
  ir::Options options;
  std::string key;
};

/// Calls `task` with each number below `count`, on as many threads as there are cores. Throws what the first threw.
void run_in_parallel(size_t count, const std::function<void(size_t)>& task);

}  // namespace tegula::api
