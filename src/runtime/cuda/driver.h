#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

// The part of the CUDA driver's interface that Tegula uses. It is declared here and loaded at run time, so that
// building needs no CUDA toolkit and running on the CPU needs no driver.
namespace tegula::runtime::cuda {

using Result = int;
using Address = unsigned long long;
using ContextHandle = struct OpaqueContext*;
using ModuleHandle = struct OpaqueModule*;
using FunctionHandle = struct OpaqueFunction*;
using StreamHandle = struct OpaqueStream*;
using EventHandle = struct OpaqueEvent*;

inline constexpr Result success = 0;
inline constexpr Result error_launch_out_of_resources = 701;
inline constexpr Result error_cooperative_launch_too_large = 720;

enum class DeviceAttribute {
  RegistersPerBlock = 12,
  ClockRate = 13,
  MultiprocessorCount = 16,
  MemoryClockRate = 36,
  MemoryBusWidth = 37,
  L2Bytes = 38,
  CapabilityMajor = 75,
  CapabilityMinor = 76,
  OptInSharedBytesPerBlock = 97,
};
enum class FunctionAttribute { MaxThreadsPerBlock = 0, LocalBytes = 3, Registers = 4, MaxDynamicSharedBytes = 8 };
enum class PointerAttribute { MemoryType = 2, DevicePointer = 3, DeviceOrdinal = 9 };
enum class MemoryType { Host = 1, Device = 2 };
enum class JitOption { ErrorLog = 5, ErrorLogBytes = 6 };
enum class LaunchAttributeId { Cooperative = 2, ProgrammaticStreamSerialization = 6 };
enum class CaptureMode { Relaxed = 2 };
inline constexpr unsigned host_alloc_portable = 1;
inline constexpr unsigned host_alloc_device_map = 2;

enum class MapElement { U8 = 0, U16 = 1, U32 = 2, U64 = 4 };
enum class MapInterleave { None = 0 };
enum class MapSwizzle { None = 0, Bytes32 = 1, Bytes64 = 2, Bytes128 = 3 };
enum class MapL2Promotion { Bytes128 = 2 };
enum class MapFill { Zero = 0 };

struct alignas(128) EncodedTensorMap {
  uint64_t words[16];
};

struct LaunchAttribute {
  LaunchAttributeId id;
  alignas(8) int value;
  char rest_of_value[60];
};

struct LaunchConfig {
  unsigned grid[3];
  unsigned block[3];
  unsigned shared_bytes;
  StreamHandle stream;
  LaunchAttribute* attributes;
  unsigned attribute_count;
};

// F(member, symbol, parameters)
// clang-format off
#define TEGULA_CUDA_FUNCTIONS(F)                                                                                       \
  F(init, cuInit, (unsigned))                                                                                          \
  F(driver_version, cuDriverGetVersion, (int*))                                                                        \
  F(error_string, cuGetErrorString, (Result, const char**))                                                            \
  F(device_count, cuDeviceGetCount, (int*))                                                                            \
  F(device, cuDeviceGet, (int*, int))                                                                                  \
  F(device_name, cuDeviceGetName, (char*, int, int))                                                                   \
  F(device_attribute, cuDeviceGetAttribute, (int*, DeviceAttribute, int))                                              \
  F(retain_primary_context, cuDevicePrimaryCtxRetain, (ContextHandle*, int))                                           \
  F(current_context, cuCtxGetCurrent, (ContextHandle*))                                                                \
  F(set_context, cuCtxSetCurrent, (ContextHandle))                                                                     \
  F(context_device, cuCtxGetDevice, (int*))                                                                            \
  F(synchronize, cuCtxSynchronize, ())                                                                                 \
  F(exchange_capture_mode, cuThreadExchangeStreamCaptureMode, (CaptureMode*))                                          \
  F(load_module, cuModuleLoadDataEx, (ModuleHandle*, const void*, unsigned, JitOption*, void**))                       \
  F(unload_module, cuModuleUnload, (ModuleHandle))                                                                     \
  F(module_function, cuModuleGetFunction, (FunctionHandle*, ModuleHandle, const char*))                                \
  F(module_global, cuModuleGetGlobal_v2, (Address*, size_t*, ModuleHandle, const char*))                               \
  F(function_attribute, cuFuncGetAttribute, (int*, FunctionAttribute, FunctionHandle))                                 \
  F(set_function_attribute, cuFuncSetAttribute, (FunctionHandle, FunctionAttribute, int))                              \
  F(occupancy, cuOccupancyMaxActiveBlocksPerMultiprocessor, (int*, FunctionHandle, int, size_t))                       \
  F(launch, cuLaunchKernelEx, (const LaunchConfig*, FunctionHandle, void**, void**))                                   \
  F(encode_tensor_map, cuTensorMapEncodeTiled,                                                                         \
    (EncodedTensorMap*, MapElement, uint32_t, void*, const uint64_t*, const uint64_t*, const uint32_t*,                \
     const uint32_t*, MapInterleave, MapSwizzle, MapL2Promotion, MapFill))                                             \
  F(allocate, cuMemAlloc_v2, (Address*, size_t))                                                                       \
  F(release, cuMemFree_v2, (Address))                                                                                  \
  F(allocate_pinned, cuMemHostAlloc, (void**, size_t, unsigned))                                                       \
  F(copy, cuMemcpyAsync, (Address, Address, size_t, StreamHandle))                                                     \
  F(fill, cuMemsetD8Async, (Address, unsigned char, size_t, StreamHandle))                                             \
  F(pointer_attribute, cuPointerGetAttribute, (void*, PointerAttribute, Address))                                      \
  F(create_stream, cuStreamCreate, (StreamHandle*, unsigned))                                                          \
  F(synchronize_stream, cuStreamSynchronize, (StreamHandle))                                                           \
  F(destroy_stream, cuStreamDestroy_v2, (StreamHandle))                                                                \
  F(create_event, cuEventCreate, (EventHandle*, unsigned))                                                             \
  F(destroy_event, cuEventDestroy_v2, (EventHandle))                                                                   \
  F(record_event, cuEventRecord, (EventHandle, StreamHandle))                                                          \
  F(await_event, cuEventSynchronize, (EventHandle))                                                                    \
  F(elapsed_milliseconds, cuEventElapsedTime, (float*, EventHandle, EventHandle))
// clang-format on
inline constexpr unsigned stream_non_blocking = 1;

struct Driver {
#define TEGULA_DECLARE(member, symbol, parameters) Result(*member) parameters = nullptr;
  TEGULA_CUDA_FUNCTIONS(TEGULA_DECLARE)
#undef TEGULA_DECLARE
  int version = 0;  ///< 12040 for CUDA 12.4.
  int devices = 0;
  std::string problem;  ///< Why there are no devices.

  std::string describe(Result result) const;
};

/// Loads and initialises the driver on the first call. Without one, or with one older than CUDA 12, `devices` is 0 and
/// no function may be called.
const Driver& driver();

inline StreamHandle stream_handle(uintptr_t stream) { return reinterpret_cast<StreamHandle>(stream); }

}  // namespace tegula::runtime::cuda
