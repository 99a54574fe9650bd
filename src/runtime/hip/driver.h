#pragma once

#include "runtime/gpu/driver.h"

// What Tegula uses of HIP's interface beyond runtime/gpu/driver.h.
namespace tegula::runtime::hip {

/// HIP 6 renumbered the kinds of memory, and is the first to know gfx942.
inline constexpr int oldest_version = 6'00'00000;
inline constexpr unsigned host_alloc_coherent = 0x40000000;

enum class DeviceAttribute {
  ClockRate = 5,
  L2Bytes = 19,
  MemoryBusWidth = 59,
  MemoryClockRate = 60,
  MultiprocessorCount = 63,
  RegistersPerBlock = 71,
  SharedBytesPerBlock = 74,
  WarpSize = 87,
};
enum class CopyKind { ByAddresses = 4 };

/// What the symbol `hipGetDeviceProperties` fills in every release; later layouts have symbols of their own.
struct alignas(8) DeviceRecord {
  char name[256];
  char unused[140];
  char architecture[256];  ///< With features, as in "gfx942:sramecc+:xnack-".
  char rest[140];
};

// F(member, symbol, parameters). The launches take the grid, the block and the bytes of shared memory.
// clang-format off
#define TEGULA_HIP_FUNCTIONS(F)                                                                                        \
  F(take_last_error, hipGetLastError, ())                                                                              \
  F(device_record, hipGetDeviceProperties, (DeviceRecord*, int))                                                       \
  F(device_attribute, hipDeviceGetAttribute, (int*, DeviceAttribute, int))                                             \
  F(set_device, hipSetDevice, (int))                                                                                   \
  F(load_module, hipModuleLoadData, (ModuleHandle*, const void*))                                                      \
  F(launch, hipModuleLaunchKernel,                                                                                     \
    (FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, StreamHandle, void**,       \
     void**))                                                                                                          \
  F(launch_cooperative, hipModuleLaunchCooperativeKernel,                                                              \
    (FunctionHandle, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, StreamHandle, void**))      \
  F(copy_bytes, hipMemcpyAsync, (Address, Address, size_t, CopyKind, StreamHandle))
// clang-format on

class Driver final : public GpuDriver {
 public:
  TEGULA_HIP_FUNCTIONS(TEGULA_DECLARE_FUNCTION)
  const char* (*error_string)(Result) = nullptr;

  Driver();

  GpuVendor vendor() const override { return GpuVendor::Amd; }
  std::string describe(Result result) const override;
  bool worked(Result result) const override;
  DeviceProperties properties(int device) const override;
  Result retain_context(ContextHandle* context, int device) const override;
  Result current_context(ContextHandle* context) const override;
  Result current_context_id(ContextId* id) const override;
  Result set_context(ContextHandle context) const override;
  Result copy(Address to, Address from, size_t bytes, StreamHandle stream) const override {
    return copy_bytes(to, from, bytes, CopyKind::ByAddresses, stream);
  }
  std::unique_ptr<Module> load(const compiler::Artifact& artifact, GpuContext& context,
                               const DeviceProperties& properties) const override;
};

/// Loads and starts HIP on the first call.
const Driver& driver();

}  // namespace tegula::runtime::hip
