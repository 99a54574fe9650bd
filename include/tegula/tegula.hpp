// Tegula's C++20 API for compiling kernels, over tegula.h.
#pragma once

#include <list>

#include "runtime.hpp"
#include "tegula.h"

namespace tegula::inline v1 {

/// Reads the `@triton.jit` functions of a Python file. Its host code is skipped.
inline Module load_source(const std::string& path) {
  tegula_module* module = nullptr;
  check(tegula_source_load(path.c_str(), &module));
  return Module(module);
}

/// Messages call the text `path`.
inline Module source_from_text(std::string_view text, const std::string& path = "<text>") {
  tegula_module* module = nullptr;
  check(tegula_source_from_text(text.data(), text.size(), path.c_str(), &module));
  return Module(module);
}

/// Named arguments that are tried together. It has its own copy of their names, strings and tuples.
class Config {
 public:
  Config(std::initializer_list<Argument> arguments) : Config(std::span(arguments)) {}
  explicit Config(std::span<const Argument> arguments)
      : arguments_(keep({internal::first_of(arguments), arguments.size()})) {}

  tegula_config get() const { return {arguments_.data(), arguments_.size()}; }

 private:
  struct Kept {
    std::list<std::string> texts;
    std::list<std::vector<tegula_argument>> lists;
  };

  const char* keep(const char* text) { return text ? kept_->texts.emplace_back(text).c_str() : nullptr; }
  std::span<const tegula_argument> keep(std::span<const tegula_argument> given) {
    std::vector<tegula_argument>& copies = kept_->lists.emplace_back(given.begin(), given.end());
    for (tegula_argument& copy : copies) {
      copy.name = keep(copy.name);
      if (copy.kind == TEGULA_STRING) copy.value.string = keep(copy.value.string);
      if (copy.kind == TEGULA_TUPLE) copy.value.items = keep({copy.value.items, copy.size}).data();
    }
    return copies;
  }

  std::shared_ptr<Kept> kept_ = std::make_shared<Kept>();
  std::span<const tegula_argument> arguments_;
};

/// Names of parameters; see `tegula_tuning`.
struct Tuning {
  std::vector<std::string> key = {};
  std::vector<std::string> reset_to_zero = {};
  std::vector<std::string> restore_value = {};
};

enum class Output : tegula_output {
  Ir = TEGULA_OUTPUT_IR,
  Assembly = TEGULA_OUTPUT_ASSEMBLY,
  Binary = TEGULA_OUTPUT_BINARY
};

struct Variant {
  Kernel kernel;
  std::string signature;
};

namespace internal {

/// With a null after the last.
inline std::vector<const char*> c_strings(const std::vector<std::string>& strings) {
  std::vector<const char*> pointers;
  for (const std::string& string : strings) pointers.push_back(string.c_str());
  pointers.push_back(nullptr);
  return pointers;
}

inline std::string take_bytes(tegula_bytes* bytes) {
  std::unique_ptr<tegula_bytes, void (*)(tegula_bytes*)> owned(bytes, tegula_bytes_free);
  return {tegula_bytes_data(bytes), tegula_bytes_size(bytes)};
}

}  // namespace internal

/// A kernel that times the configurations on its first launch with each key, and then runs the fastest.
inline Kernel autotune(const Kernel& kernel, const std::vector<Config>& configs, const Tuning& tuning = {}) {
  std::vector<tegula_config> plain;
  for (const Config& config : configs) plain.push_back(config.get());
  auto key = internal::c_strings(tuning.key), zeroed = internal::c_strings(tuning.reset_to_zero),
       restored = internal::c_strings(tuning.restore_value);
  tegula_tuning whole{plain.data(), plain.size(), key.data(), zeroed.data(), restored.data()};
  tegula_kernel* tuned = nullptr;
  check(tegula_kernel_autotune(kernel.get(), &whole, &tuned));
  return Kernel(tuned);
}

/// For a signature such as "*fp32:16, i32, BLOCK=1024" and a target such as "sm_90". It needs no device.
inline std::string compile(const Kernel& kernel, const std::string& signature, const std::string& target,
                           Output output) {
  tegula_bytes* bytes = nullptr;
  check(tegula_kernel_compile(kernel.get(), signature.c_str(), target.c_str(), tegula_output(output), &bytes));
  return internal::take_bytes(bytes);
}

/// The bytes of a bundle that holds every variant for every target.
inline std::string build_bundle(const std::vector<Variant>& variants, const std::vector<std::string>& targets) {
  std::vector<tegula_variant> plain;
  for (const Variant& variant : variants) plain.push_back({variant.kernel.get(), variant.signature.c_str()});
  tegula_bytes* bytes = nullptr;
  check(tegula_bundle_build(plain.data(), plain.size(), internal::c_strings(targets).data(), targets.size(), &bytes));
  return internal::take_bytes(bytes);
}

}  // namespace tegula::inline v1
