#pragma once

#include "api/call.h"
#include "compiler/artifact.h"
#include "gpu/plan/scale.h"
#include "runtime/cpu/image.h"

// What a bundle holds. docs/manual/bundles.md specifies the bytes.
namespace tegula::bundle {

inline constexpr uint32_t format = 2;

/// Starts the name of a CPU's target; an instruction set follows.
inline constexpr std::string_view cpu_prefix = "cpu:";

struct GpuCode {
  std::string entry;
  std::string binary;  ///< Empty if there was no assembler.
  std::string ptx;     ///< For a driver or a card that cannot load the binary.
  int32_t threads = 0;
  int32_t shared_bytes = 0;
  bool has_asserts = false;
  ir::LaunchRecipe recipe;
};

struct RetiledCode {
  gpu::Scale scale;  ///< It serves the launches that this extends to.
  GpuCode code;
};

/// A variant's code for one target.
struct Build {
  /// What the code may do through one of its parameters.
  struct Effects {
    bool reads = false;
    bool writes = false;
  };

  std::string target;
  std::vector<Effects> effects;
  cpu::Image image;  ///< If it is for a CPU.
  /// If it is for a GPU: the fastest code, and if that has guards, then code without.
  std::vector<GpuCode> gpu_codes;
  std::vector<RetiledCode> retilings;  ///< For grids of few programs or many. A launch prefers the later.

  bool is_for_cpu() const { return target.starts_with(cpu_prefix); }
};

struct Variant {
  std::vector<api::Form> forms;  ///< One for each parameter.
  api::Options options;
  std::vector<Build> builds;
};

struct Kernel {
  std::string name;
  std::vector<api::Parameter> parameters;  ///< Only `name`, `default_value` and `is_constexpr` are stored.
  std::vector<Variant> variants;
};

struct Bundle {
  std::string release;  ///< Of the Tegula that built it.
  std::vector<Kernel> kernels;
};

std::string encode(Bundle bundle);
/// Throws an `Error` whose text goes on from the bundle's name, as in " is truncated". The result has passed `check`.
Bundle decode(std::string_view bytes);
/// Throws an `Error` unless every index, count and size in it is one that loading and launching may rely on.
void check(const Bundle& bundle);
std::unique_ptr<api::Module> load(Bundle bundle);

}  // namespace tegula::bundle
