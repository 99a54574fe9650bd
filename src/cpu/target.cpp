#include "cpu/target.h"

#include <cstdlib>

#include "support/environment.h"
#include "support/error.h"

namespace tegula::cpu {
namespace {

constexpr const char* x86 = "x86_64-unknown-linux-gnu";
constexpr std::string_view avx2_features = "+avx2,+fma,+f16c,+bmi,+bmi2,+popcnt,+cx16";

std::string_view best_on_host() {
#if defined(__aarch64__)
  return "neon";
#else
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma") || !__builtin_cpu_supports("bmi2"))
    return "sse2";
  bool has_avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                    __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
  return !has_avx512 ? "avx2" : __builtin_cpu_supports("avx512bf16") ? "avx512bf16" : "avx512";
#endif
}

Target choose_host_target() {
  Target best = target_named(best_on_host());
  const char* wish = Environment::find("TEGULA_CPU");
  if (wish == nullptr || *wish == '\0') return best;
  Target chosen = target_named(wish);
  if (!best.runs(chosen))
    fail(ErrorKind::Argument, "TEGULA_CPU asks for ", wish, ", but this processor has only ", best.name);
  return chosen;
}

}  // namespace

Target target_named(std::string_view name) {
  if (name == "sse2") return {InstructionSet::Sse2, "sse2", x86, "+sse2", 4, 16, false, false};
  if (name == "avx2") return {InstructionSet::Avx2, "avx2", x86, std::string(avx2_features), 8, 16, true, true};
  if (name == "avx512" || name == "avx512bf16") {
    bool has_bf16 = name == "avx512bf16";
    std::string features =
        concat(avx2_features, ",+avx512f,+avx512bw,+avx512dq,+avx512vl,+avx512cd", has_bf16 ? ",+avx512bf16" : "");
    return {InstructionSet::Avx512, std::string(name), x86, features, 16, 32, true, true, has_bf16};
  }
  if (name == "neon") return {InstructionSet::Neon, "neon", "aarch64-unknown-linux-gnu", "+neon", 4, 32, true, true};
  fail(ErrorKind::Argument, "unknown CPU target '", name, "'; choose one of ", join(target_names, ", "));
}

const Target& host_target() {
  static const Target target = choose_host_target();
  return target;
}

}  // namespace tegula::cpu
