// Tegula's C API for compiling kernels, which libtegula implements. The conventions are those of runtime.h.
#ifndef TEGULA_TEGULA_H
#define TEGULA_TEGULA_H

#include "runtime.h"

#ifdef __cplusplus
extern "C" {
#endif

// Source files

/// Reads the `@triton.jit` functions of a Python file, and the constants that they use. Its host code is skipped.
tegula_error* tegula_source_load(const char* path, tegula_module** module);
/// The same for text in memory. Messages call it `path`.
tegula_error* tegula_source_from_text(const char* text, size_t size, const char* path, tegula_module** module);

// Autotuning

/// Named arguments, such as "BLOCK" and "num_warps", that are tried together.
typedef struct tegula_config {
  const tegula_argument* arguments;
  size_t argument_count;
} tegula_config;

/// The lists of names end with NULL, and may be NULL.
typedef struct tegula_tuning {
  const tegula_config* configs;
  size_t config_count;
  const char* const* key;            ///< The parameters whose new values call for tuning again.
  const char* const* reset_to_zero;  ///< Arrays that are cleared for tuning. Each must be the whole of its storage.
  const char* const* restore_value;  ///< Arrays to put back after a trial that can only run in place.
} tegula_tuning;

/// Gives a new kernel that times the configurations on its first launch with each key, and then runs the fastest.
tegula_error* tegula_kernel_autotune(const tegula_kernel* kernel, const tegula_tuning* tuning, tegula_kernel** tuned);

// Compiling ahead of time, which needs no device
//
// A signature gives each parameter a type or a value, by position or by name, and then any options:
//   "*fp32:16, *fp32:16, i32, i32:1, BLOCK=1024, num_warps=8"
// `:16` promises a multiple of 16, and `:1` the value 1. A target is a name such as "cpu", "cpu:avx2" or "sm_90".

typedef struct tegula_bytes tegula_bytes;

/// A zero byte follows the last, so that text can be printed.
const char* tegula_bytes_data(const tegula_bytes* bytes);
size_t tegula_bytes_size(const tegula_bytes* bytes);
void tegula_bytes_free(tegula_bytes* bytes);

typedef int32_t tegula_output;
enum {
  TEGULA_OUTPUT_IR = 1,  ///< Tile IR as text, before optimisation. It may change with each release.
  /// PTX, or the assembly of a CPU or an AMD GPU. Only with the option `plain_abi` can another launcher run it.
  TEGULA_OUTPUT_ASSEMBLY = 2,
  /// A cubin or a code object that takes only the kernel's own parameters; for a CPU, an ELF object to inspect.
  TEGULA_OUTPUT_BINARY = 3,
};

tegula_error* tegula_kernel_compile(const tegula_kernel* kernel, const char* signature, const char* target,
                                    tegula_output output, tegula_bytes** bytes);

typedef struct tegula_variant {
  const tegula_kernel* kernel;
  const char* signature;
} tegula_variant;

/// Compiles every variant for every target, and gives what `tegula_bundle_from_bytes` loads.
tegula_error* tegula_bundle_build(const tegula_variant* variants, size_t variant_count, const char* const* targets,
                                  size_t target_count, tegula_bytes** bytes);

#ifdef __cplusplus
}
#endif

#endif
