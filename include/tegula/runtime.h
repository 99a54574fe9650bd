// Tegula's C API for running kernels: devices, buffers, launches and bundles. Both libtegula and the small
// libtegula_runtime implement it; link one of the two. tegula.h adds the compiler.
//
// A function that can fail returns an error, which the caller frees, or NULL. It writes its results only on success.
// Strings are UTF-8. Whatever a call is given is read during that call alone, and a string that it returns lives as
// long as the handle that it came from. Any thread may use any handle at any time before it is freed; freeing NULL does
// nothing.
//
// The structs are final. Later releases add functions, enumerators and named arguments.
#ifndef TEGULA_RUNTIME_H
#define TEGULA_RUNTIME_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/// The release of the library that is loaded, such as "0.1.0".
const char* tegula_version(void);

// Errors

typedef struct tegula_error tegula_error;

typedef int32_t tegula_error_kind;
enum {
  TEGULA_ERROR_KERNEL = 1,            ///< A mistake in a kernel's source.
  TEGULA_ERROR_STATIC_ASSERT = 2,     ///< A failed `static_assert`.
  TEGULA_ERROR_ARGUMENT = 3,          ///< The call was refused before anything ran.
  TEGULA_ERROR_UNSUPPORTED = 4,       ///< A valid program that the target cannot run.
  TEGULA_ERROR_OUT_OF_RESOURCES = 5,  ///< Too few registers, threads or bytes of memory.
  TEGULA_ERROR_ASSEMBLER = 6,         ///< The vendor's assembler refused the code.
  TEGULA_ERROR_DEVICE = 7,            ///< A driver or the operating system failed.
  TEGULA_ERROR_FAULT = 8,             ///< A running kernel failed.
  TEGULA_ERROR_INTERNAL = 9,          ///< A bug in Tegula.
  TEGULA_ERROR_BUNDLE = 10,           ///< Not a bundle, a damaged one, or one of a newer format.
};

/// For a callback to return; the call that ran it then fails in the same way.
tegula_error* tegula_error_create(tegula_error_kind kind, const char* message);
tegula_error_kind tegula_error_get_kind(const tegula_error* error);
const char* tegula_error_message(const tegula_error* error);
void tegula_error_free(tegula_error* error);

// Devices. They last as long as the process. Work on a CUDA device stays in its stream's context.
// The default stream is that of the current context if this is the device's, and else of the primary one.

typedef struct tegula_device tegula_device;

/// A CUstream, cudaStream_t or hipStream_t of the caller's, or NULL for the default one. The CPU ignores it.
typedef void* tegula_stream;

size_t tegula_device_count(void);
/// Device 0 is the CPU, and the GPUs follow. NULL past the last.
tegula_device* tegula_device_at(size_t index);
/// By a name such as "cpu", "cuda" or "cuda:1". NULL asks for the first GPU, or the CPU if there is none.
tegula_error* tegula_device_find(const char* name, tegula_device** device);
/// "cpu", "cuda:0", or "hip:0" for an AMD card, which is also found as "cuda:0".
const char* tegula_device_name(const tegula_device* device);
/// "NVIDIA H100 80GB HBM3".
const char* tegula_device_model(const tegula_device* device);
/// The target to build a bundle for: "cpu", "sm_90".
const char* tegula_device_target(const tegula_device* device);
/// The number of multiprocessors, or of the CPU's threads.
int32_t tegula_device_processors(const tegula_device* device);
/// Waits for all streams, and reports a kernel that failed.
tegula_error* tegula_device_synchronize(tegula_device* device);

// Buffers

typedef struct tegula_buffer tegula_buffer;

/// Filled with zeros, and aligned to 256 bytes.
tegula_error* tegula_buffer_allocate(tegula_device* device, size_t size, tegula_buffer** buffer);
/// On a GPU this waits for the work that is queued.
void tegula_buffer_free(tegula_buffer* buffer);
void* tegula_buffer_address(const tegula_buffer* buffer);
size_t tegula_buffer_size(const tegula_buffer* buffer);
tegula_device* tegula_buffer_device(const tegula_buffer* buffer);
/// These two copy `size` bytes from or to the caller's memory, which is the host's or that of the buffer's device. They
/// run after the stream's earlier work, and return when the copy is complete.
tegula_error* tegula_buffer_write(tegula_buffer* buffer, size_t offset, const void* from, size_t size,
                                  tegula_stream stream);
tegula_error* tegula_buffer_read(const tegula_buffer* buffer, size_t offset, void* to, size_t size,
                                 tegula_stream stream);

// Arguments

typedef int32_t tegula_dtype;
enum {
  TEGULA_NO_DTYPE = 0,
  TEGULA_INT1 = 1,  ///< In memory, a byte.
  TEGULA_INT8 = 2,
  TEGULA_INT16 = 3,
  TEGULA_INT32 = 4,
  TEGULA_INT64 = 5,
  TEGULA_UINT8 = 6,
  TEGULA_UINT16 = 7,
  TEGULA_UINT32 = 8,
  TEGULA_UINT64 = 9,
  TEGULA_FLOAT16 = 10,
  TEGULA_BFLOAT16 = 11,
  TEGULA_FLOAT32 = 12,
  TEGULA_FLOAT64 = 13,
  TEGULA_FLOAT8E4NV = 14,
  TEGULA_FLOAT8E5 = 15,
  TEGULA_FLOAT8E4B8 = 16,
  TEGULA_FLOAT8E5B16 = 17,
  TEGULA_FLOAT8E4B15 = 18,
};

/// Each kind reads the fields that are named beside it; leave the others zero.
typedef int32_t tegula_argument_kind;
enum {
  TEGULA_NONE = 0,
  TEGULA_BOOL = 1,  ///< value.integer
  /// value.integer, and `dtype` to choose the type. Without one it is int32 if it fits and else int64, as from Python.
  /// With TEGULA_UINT64 the bits are read as unsigned. A value that its parameter's type cannot hold is refused.
  TEGULA_INTEGER = 2,
  TEGULA_FLOAT = 3,       ///< value.real, and `dtype` for another type than float32
  TEGULA_POINTER = 4,     ///< value.address, dtype (of the elements), device, storage, size, flags
  TEGULA_STRING = 5,      ///< value.string
  TEGULA_DTYPE = 6,       ///< dtype
  TEGULA_TUPLE = 7,       ///< value.items, size
  TEGULA_DESCRIPTOR = 8,  ///< value.descriptor, and the rest as a pointer
};

/// A tensor descriptor made on the host, outermost axis first. The last stride is 1; the base and the other strides are
/// multiples of 16 bytes.
typedef struct tegula_descriptor {
  void* base;
  int32_t rank;
  int32_t flags;
  int64_t shape[5];
  int64_t strides[5];  ///< In elements.
  int64_t block_shape[5];
} tegula_descriptor;
enum { TEGULA_PAD_WITH_NAN = 1, TEGULA_ROUND_TO_TF32 = 2 };

/// One argument of a launch. Options such as "num_warps" and "num_stages" are named arguments too.
typedef struct tegula_argument {
  const char* name;  ///< NULL to go by position; those come first.
  tegula_argument_kind kind;
  tegula_dtype dtype;
  union {
    int64_t integer;
    double real;
    void* address;
    const char* string;
    const struct tegula_argument* items;
    const tegula_descriptor* descriptor;
  } value;
  tegula_device* device;  ///< Whose memory a pointer leads to. NULL takes it on trust that the kernel can reach it.
  /// The `size` bytes that hold all that the kernel may reach through a pointer, or NULL if that is not known. A GPU
  /// runs its fastest code only where these show that the arrays do not overlap.
  const void* storage;
  size_t size;
  uint64_t flags;
} tegula_argument;
enum {
  TEGULA_READ_ONLY = 1,       ///< A launch whose kernel may write to the array is refused.
  TEGULA_SHARES_STORAGE = 2,  ///< Its storage holds others' elements too, so `reset_to_zero` is refused.
};

// NOLINTBEGIN(modernize-use-nullptr): this is C.
static inline tegula_argument tegula_none(void) {
  tegula_argument argument = {NULL, TEGULA_NONE, TEGULA_NO_DTYPE, {0}, NULL, NULL, 0, 0};
  return argument;
}
static inline tegula_argument tegula_bool(int truth) {
  tegula_argument argument = {NULL, TEGULA_BOOL, TEGULA_NO_DTYPE, {truth != 0}, NULL, NULL, 0, 0};
  return argument;
}
static inline tegula_argument tegula_integer(int64_t integer) {
  tegula_argument argument = {NULL, TEGULA_INTEGER, TEGULA_NO_DTYPE, {integer}, NULL, NULL, 0, 0};
  return argument;
}
static inline tegula_argument tegula_float(double real) {
  tegula_argument argument = {NULL, TEGULA_FLOAT, TEGULA_NO_DTYPE, {0}, NULL, NULL, 0, 0};
  argument.value.real = real;
  return argument;
}
static inline tegula_argument tegula_string(const char* string) {
  tegula_argument argument = {NULL, TEGULA_STRING, TEGULA_NO_DTYPE, {0}, NULL, NULL, 0, 0};
  argument.value.string = string;
  return argument;
}
/// An array of the caller's own, of `size` bytes.
static inline tegula_argument tegula_array(tegula_device* device, void* address, size_t size, tegula_dtype dtype) {
  tegula_argument argument = {NULL, TEGULA_POINTER, dtype, {0}, device, address, size, 0};
  argument.value.address = address;
  return argument;
}
static inline tegula_argument tegula_buffer_argument(const tegula_buffer* buffer, tegula_dtype dtype) {
  return tegula_array(tegula_buffer_device(buffer), tegula_buffer_address(buffer), tegula_buffer_size(buffer), dtype);
}
static inline tegula_argument tegula_named(const char* name, tegula_argument argument) {
  argument.name = name;
  return argument;
}
// NOLINTEND(modernize-use-nullptr)

// Kernels

/// A kernel from a source file, a builder or a bundle. It stays valid when what it came from is freed.
typedef struct tegula_kernel tegula_kernel;

/// Works out a grid, which starts as (1, 1, 1). It gets one named argument for each of the kernel's parameters, in
/// their order, with what defaults, heuristics and autotuning have supplied.
typedef tegula_error* (*tegula_grid_function)(void* context, const tegula_argument* arguments, size_t count,
                                              uint32_t grid[3]);

typedef struct tegula_launch {
  const tegula_argument* arguments;
  size_t argument_count;
  uint32_t grid[3];                    ///< An extent of 0 runs nothing.
  tegula_grid_function grid_function;  ///< If set, it stands in for `grid`.
  void* grid_context;
  /// NULL leaves the choice to the arguments: the GPU of the first one that is on a GPU, else the CPU. One of them must
  /// then name a device.
  tegula_device* device;
  tegula_stream stream;
} tegula_launch;

const char* tegula_kernel_name(const tegula_kernel* kernel);
size_t tegula_kernel_parameter_count(const tegula_kernel* kernel);
/// NULL past the last.
const char* tegula_kernel_parameter_name(const tegula_kernel* kernel, size_t index);
/// Compiles, tunes and loads whatever these arguments need, and runs it. On the CPU it returns when the kernel has
/// ended, and on a GPU when it is queued.
tegula_error* tegula_kernel_launch(const tegula_kernel* kernel, const tegula_launch* launch);
/// Compiles and loads as a launch would, but runs nothing and follows no pointer.
tegula_error* tegula_kernel_prepare(const tegula_kernel* kernel, const tegula_launch* launch);
/// Launches once, then `repeats` more times, and gives the median of those by the device's clock. On a GPU each starts
/// with a cold L2 cache. For `repeats` of 0 it spends about 0.1 s.
tegula_error* tegula_kernel_time(const tegula_kernel* kernel, const tegula_launch* launch, int32_t repeats,
                                 double* seconds);
void tegula_kernel_free(tegula_kernel* kernel);

// Modules: the kernels of a bundle or of a source file, by name

typedef struct tegula_module tegula_module;

/// A bundle holds machine code: load only those that you would trust as a shared library.
tegula_error* tegula_bundle_load(const char* path, tegula_module** module);
tegula_error* tegula_bundle_from_bytes(const void* bytes, size_t size, tegula_module** module);

size_t tegula_module_kernel_count(const tegula_module* module);
/// NULL past the last.
const char* tegula_module_kernel_name(const tegula_module* module, size_t index);
tegula_error* tegula_module_kernel(const tegula_module* module, const char* name, tegula_kernel** kernel);
void tegula_module_free(tegula_module* module);

#ifdef __cplusplus
}
#endif

#endif
