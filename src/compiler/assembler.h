#pragma once

#include <map>

#include "amd/code_object.h"
#include "compiler/target.h"
#include "gpu/plan/cost.h"
#include "nvidia/ptxas.h"

namespace tegula::compiler {

struct NvidiaCode {
  std::string ptx;
  nvidia::Assembly assembly;  ///< Without a cubin if there is no `ptxas`, or none that is new enough.
};

/// Makes machine code of the programs of one compilation, each once.
class Assembler {
 public:
  Assembler(const Target& target, const ir::Options& options) : target_(target), options_(options) {}

  const NvidiaCode& nvidia_code(const gpu::Program& program);
  const amd::CodeObject& amd_code(const gpu::Program& program);
  /// For the search for a plan. Nothing if the tools are missing.
  std::optional<gpu::Assembled> feedback_on(const gpu::Program& program);
  gpu::Assemble feedback() {
    return [this](const gpu::Program& program) { return feedback_on(program); };
  }

 private:
  NvidiaCode generate_for_nvidia(const gpu::Program& program) const;

  Target target_;
  ir::Options options_;
  std::map<gpu::Plan, NvidiaCode> nvidia_codes_;
  std::map<gpu::Plan, amd::CodeObject> amd_codes_;
};

}  // namespace tegula::compiler
