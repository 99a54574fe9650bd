#pragma once

#include "runtime/gpu/driver.h"

// What Tegula uses of the CUDA driver's interface beyond runtime/gpu/driver.h.
namespace tegula::runtime::cuda {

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
enum class JitOption { ErrorLog = 5, ErrorLogBytes = 6, OptimizationLevel = 7 };
enum class LaunchAttributeId { Cooperative = 2, ProgrammaticStreamSerialization = 6 };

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

using GreenContextHandle = struct OpaqueGreenContext*;
enum class ResourceKind { Multiprocessors = 1 };
enum class AffinityKind { Multiprocessors = 0 };

struct Resource {
  char opaque[96];
  unsigned multiprocessors;
  char rest[44];
};

struct Affinity {
  AffinityKind kind;
  unsigned multiprocessors;
};

// F(member, symbol, parameters)
// clang-format off
#define TEGULA_CUDA_FUNCTIONS(F)                                                                                       \
  F(error_string, cuGetErrorString, (Result, const char**))                                                            \
  F(device_name, cuDeviceGetName, (char*, int, int))                                                                   \
  F(device_attribute, cuDeviceGetAttribute, (int*, DeviceAttribute, int))                                              \
  F(retain_primary_context, cuDevicePrimaryCtxRetain, (ContextHandle*, int))                                           \
  F(get_current, cuCtxGetCurrent, (ContextHandle*))                                                                    \
  F(set_current, cuCtxSetCurrent, (ContextHandle))                                                                     \
  F(load_module, cuModuleLoadDataEx, (ModuleHandle*, const void*, unsigned, JitOption*, void**))                       \
  F(context_id, cuCtxGetId, (ContextHandle, ContextId*))                                                               \
  F(context_affinity, cuCtxGetExecAffinity, (Affinity*, AffinityKind))                                                 \
  F(stream_context, cuStreamGetCtx, (StreamHandle, ContextHandle*))                                                    \
  F(set_function_attribute, cuFuncSetAttribute, (FunctionHandle, FunctionAttribute, int))                              \
  F(launch_plainly, cuLaunchKernel,                                                                                    \
    (FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, StreamHandle, void**,       \
     void**))                                                                                                          \
  F(launch, cuLaunchKernelEx, (const LaunchConfig*, FunctionHandle, void**, void**))                                   \
  F(encode_tensor_map, cuTensorMapEncodeTiled,                                                                         \
    (EncodedTensorMap*, MapElement, uint32_t, void*, const uint64_t*, const uint64_t*, const uint32_t*,                \
     const uint32_t*, MapInterleave, MapSwizzle, MapL2Promotion, MapFill))                                             \
  F(copy_bytes, cuMemcpyAsync, (Address, Address, size_t, StreamHandle))
// These came with CUDA 12.4, and are null before.
#define TEGULA_GREEN_FUNCTIONS(F)                                                                                      \
  F(stream_green_context, cuStreamGetGreenCtx, (StreamHandle, GreenContextHandle*))                                    \
  F(green_resource, cuGreenCtxGetDevResource, (GreenContextHandle, Resource*, ResourceKind))
// clang-format on

class Driver final : public GpuDriver {
 public:
  TEGULA_CUDA_FUNCTIONS(TEGULA_DECLARE_FUNCTION)
  TEGULA_GREEN_FUNCTIONS(TEGULA_DECLARE_FUNCTION)

  /// Without a driver, or with one older than CUDA 12, there are no devices.
  Driver();

  GpuVendor vendor() const override { return GpuVendor::Nvidia; }
  std::string describe(Result result) const override;
  DeviceProperties properties(int device) const override;
  Result retain_context(ContextHandle* context, int device) const override {
    return retain_primary_context(context, device);
  }
  Result current_context(ContextHandle* context) const override { return get_current(context); }
  Result current_context_id(ContextId* id) const override { return context_id(nullptr, id); }
  Result set_context(ContextHandle context) const override { return set_current(context); }
  ContextHandle context_of(StreamHandle stream) const override;
  int partition_size(StreamHandle stream) const override;
  int multiprocessor_limit() const override;
  Result copy(Address to, Address from, size_t bytes, StreamHandle stream) const override {
    return copy_bytes(to, from, bytes, stream);
  }
  /// Loads the cubin, or has the driver assemble the PTX if there is no cubin or the driver is too old for it.
  std::unique_ptr<Module> load(const compiler::Artifact& artifact, GpuContext& context,
                               const DeviceProperties& properties) const override;
};

/// Loads and starts the driver on the first call.
const Driver& driver();

}  // namespace tegula::runtime::cuda
