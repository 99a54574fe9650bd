#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include "runtime/device.h"

// What Tegula uses of both the CUDA driver and HIP, which copies its interface. Each is declared by hand and loaded at
// run time, so that building needs no toolkit and running on the CPU needs no driver.
namespace tegula::runtime {

using Result = int;
using Address = unsigned long long;
using ContextHandle = struct OpaqueContext*;
using ContextId = unsigned long long;  ///< Unlike a handle, never used for a second context.
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;

inline constexpr Result success = 0;
inline constexpr Result error_invalid_context = 201;
inline constexpr Result error_invalid_handle = 400;
inline constexpr Result error_launch_out_of_resources = 701;
inline constexpr Result error_cooperative_launch_too_large = 720;
inline constexpr Result error_joins_capture = 906;

enum class FunctionAttribute { MaxThreadsPerBlock = 0, LocalBytes = 3, Registers = 4, MaxDynamicSharedBytes = 8 };
enum class PointerAttribute { MemoryType = 2, DevicePointer = 3, DeviceOrdinal = 9 };
enum class MemoryType { Host = 1, Device = 2 };
enum class CaptureMode { Relaxed = 2 };
enum class CaptureStatus { None = 0 };
inline constexpr unsigned host_alloc_portable = 1;
inline constexpr unsigned host_alloc_device_map = 2;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_without_timing = 2;

// F(member, CUDA's symbol, HIP's symbol, parameters)
// clang-format off
#define TEGULA_GPU_FUNCTIONS(F)                                                                                        \
  F(init, cuInit, hipInit, (unsigned))                                                                                 \
  F(read_version, cuDriverGetVersion, hipRuntimeGetVersion, (int*))                                                    \
  F(device_count, cuDeviceGetCount, hipGetDeviceCount, (int*))                                                         \
  F(device, cuDeviceGet, hipDeviceGet, (int*, int))                                                                    \
  F(current_device, cuCtxGetDevice, hipGetDevice, (int*))                                                              \
  F(synchronize, cuCtxSynchronize, hipDeviceSynchronize, ())                                                           \
  F(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode, (CaptureMode*))      \
  F(module_function, cuModuleGetFunction, hipModuleGetFunction, (FunctionHandle*, ModuleHandle, const char*))          \
  F(module_global, cuModuleGetGlobal_v2, hipModuleGetGlobal, (Address*, size_t*, ModuleHandle, const char*))           \
  F(function_attribute, cuFuncGetAttribute, hipFuncGetAttribute, (int*, FunctionAttribute, FunctionHandle))            \
  F(occupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor, hipModuleOccupancyMaxActiveBlocksPerMultiprocessor,        \
    (int*, FunctionHandle, int, size_t))                                                                               \
  F(allocate, cuMemAlloc_v2, hipMalloc, (Address*, size_t))                                                            \
  F(release, cuMemFree_v2, hipFree, (Address))                                                                         \
  F(allocate_pinned, cuMemHostAlloc, hipHostMalloc, (void**, size_t, unsigned))                                        \
  F(fill, cuMemsetD8Async, hipMemsetD8Async, (Address, unsigned char, size_t, StreamHandle))                           \
  F(pointer_attribute, cuPointerGetAttribute, hipPointerGetAttribute, (void*, PointerAttribute, Address))              \
  F(create_stream, cuStreamCreate, hipStreamCreateWithFlags, (StreamHandle*, unsigned))                                \
  F(synchronize_stream, cuStreamSynchronize, hipStreamSynchronize, (StreamHandle))                                     \
  F(stream_capture, cuStreamIsCapturing, hipStreamIsCapturing, (StreamHandle, CaptureStatus*))                         \
  F(queue_wait, cuStreamWaitEvent, hipStreamWaitEvent, (StreamHandle, EventHandle, unsigned))                          \
  F(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, (StreamHandle))                                              \
  F(create_event, cuEventCreate, hipEventCreateWithFlags, (EventHandle*, unsigned))                                    \
  F(destroy_event, cuEventDestroy_v2, hipEventDestroy, (EventHandle))                                                  \
  F(record_event, cuEventRecord, hipEventRecord, (EventHandle, StreamHandle))                                          \
  F(await_event, cuEventSynchronize, hipEventSynchronize, (EventHandle))                                               \
  F(elapsed_milliseconds, cuEventElapsedTime, hipEventElapsedTime, (float*, EventHandle, EventHandle))
// clang-format on
#define TEGULA_DECLARE_FUNCTION(member, symbol, parameters) Result(*member) parameters = nullptr;

class GpuContext;

/// A vendor's library, loaded and started. While `devices` is 0 no function may be called.
class GpuDriver {
 public:
#define TEGULA_DECLARE(member, cuda_symbol, hip_symbol, parameters) TEGULA_DECLARE_FUNCTION(member, , parameters)
  TEGULA_GPU_FUNCTIONS(TEGULA_DECLARE)
#undef TEGULA_DECLARE
  int version = 0;  ///< 12040 for CUDA 12.4; 60342134 for a build of HIP 6.3.
  int devices = 0;
  std::string problem;                                                  ///< Why there are no devices.
  unsigned record_flags = host_alloc_portable | host_alloc_device_map;  ///< For memory that running kernels report to.

  virtual ~GpuDriver() = default;
  virtual GpuVendor vendor() const = 0;
  virtual std::string describe(Result result) const = 0;
  /// Whether a call worked. If not, its failure counts as handled: the program's next check will not find it.
  virtual bool worked(Result result) const { return result == success; }
  virtual DeviceProperties properties(int device) const = 0;

  /// A thread's calls go to the device of its current context.
  virtual Result retain_context(ContextHandle* context, int device) const = 0;
  virtual Result current_context(ContextHandle* context) const = 0;
  virtual Result current_context_id(ContextId* id) const = 0;
  virtual Result set_context(ContextHandle context) const = 0;
  /// Null if the driver does not say.
  virtual ContextHandle context_of(StreamHandle) const { return nullptr; }
  /// The multiprocessors of the partition that a stream belongs to; 0 if it belongs to none.
  virtual int partition_size(StreamHandle) const { return 0; }
  /// Those to which the current context was limited when it was made; 0 if it was not.
  virtual int multiprocessor_limit() const { return 0; }

  virtual Result copy(Address to, Address from, size_t bytes, StreamHandle stream) const = 0;
  virtual std::unique_ptr<Module> load(const compiler::Artifact& artifact, GpuContext& context,
                                       const DeviceProperties& properties) const = 0;

 protected:
  /// Once the functions are found. Sets `version` and `devices`.
  Result start();
};

/// Looks functions up in a library, and remembers the first that it lacks.
struct SymbolFinder {
  template <typename Function>
  void operator()(Function*& function, const char* symbol) {
    function = reinterpret_cast<Function*>(find(symbol));
  }
  void* find(const char* symbol);

  void* library = nullptr;
  std::string missing;
};

inline StreamHandle stream_handle(Stream stream) { return reinterpret_cast<StreamHandle>(stream); }

}  // namespace tegula::runtime
