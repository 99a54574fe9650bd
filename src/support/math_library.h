#pragma once

#include <cstdint>
#include <string_view>

namespace tegula {

/// The host's version of a function of NVIDIA's libdevice, for the targets that cannot link that library.
struct MathFunction {
  std::string_view name;  ///< Without the prefix `__nv_`.
  /// The result, then the parameters: `f` float, `d` double, `i` 32-bit and `l` 64-bit integer.
  std::string_view signature;
  /// For generated code: a C function with that signature.
  void (*address)();
  /// For interpreters: each argument and the result is its bits in a word, zero above its width.
  uint64_t (*apply)(const uint64_t* arguments);
};

/// By its full name, such as `__nv_erfinvf`; null if the host has none.
const MathFunction* find_math_function(std::string_view name);

}  // namespace tegula
