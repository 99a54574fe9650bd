// Compiles only if Tegula's declarations of HIP agree with AMD's header, of ROCm 5.2 or later.

#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#if HIP_VERSION_MAJOR >= 6
#include <hip/hip_deprecated.h>
// The header renames these, but the symbol keeps its first meaning.
#undef hipGetDeviceProperties
#undef hipDeviceProp_t
using hipDeviceProp_t = hipDeviceProp_tR0000;
extern "C" hipError_t hipGetDeviceProperties(hipDeviceProp_t*, int);
#else
// It came with ROCm 5.5.
extern "C" hipError_t hipModuleLaunchCooperativeKernel(hipFunction_t, unsigned, unsigned, unsigned, unsigned, unsigned,
                                                       unsigned, unsigned, hipStream_t, void**);
#endif

#include "../declarations.h"
#include "runtime/hip/driver.h"

using namespace tegula::runtime;
using namespace tegula::runtime::hip;

// C++ sees overloads of these two, so the C functions are picked out.
#define hipMalloc *static_cast<hipError_t (*)(void**, size_t)>(hipMalloc)
#define hipHostMalloc *static_cast<hipError_t (*)(void**, size_t, unsigned)>(hipHostMalloc)

#define CHECK_HIPS_FUNCTION(member, cuda_symbol, symbol, parameters) CHECK_FUNCTION(member, symbol)
TEGULA_GPU_FUNCTIONS(CHECK_HIPS_FUNCTION)
TEGULA_HIP_FUNCTIONS(CHECK_FUNCTION)
static_assert(std::is_same_v<decltype(hipGetErrorString(hipSuccess)), decltype(driver().error_string(success))>);

SAME(success, hipSuccess);
SAME(error_invalid_context, hipErrorInvalidContext);
SAME(error_invalid_handle, hipErrorInvalidHandle);
SAME(error_launch_out_of_resources, hipErrorLaunchOutOfResources);
SAME(error_cooperative_launch_too_large, hipErrorCooperativeLaunchTooLarge);
SAME(DeviceAttribute::ClockRate, hipDeviceAttributeClockRate);
SAME(DeviceAttribute::L2Bytes, hipDeviceAttributeL2CacheSize);
SAME(DeviceAttribute::MemoryBusWidth, hipDeviceAttributeMemoryBusWidth);
SAME(DeviceAttribute::MemoryClockRate, hipDeviceAttributeMemoryClockRate);
SAME(DeviceAttribute::MultiprocessorCount, hipDeviceAttributeMultiprocessorCount);
SAME(DeviceAttribute::RegistersPerBlock, hipDeviceAttributeMaxRegistersPerBlock);
SAME(DeviceAttribute::SharedBytesPerBlock, hipDeviceAttributeMaxSharedMemoryPerBlock);
SAME(DeviceAttribute::WarpSize, hipDeviceAttributeWarpSize);
SAME(FunctionAttribute::MaxThreadsPerBlock, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
SAME(FunctionAttribute::LocalBytes, HIP_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
SAME(FunctionAttribute::Registers, HIP_FUNC_ATTRIBUTE_NUM_REGS);
SAME(PointerAttribute::MemoryType, HIP_POINTER_ATTRIBUTE_MEMORY_TYPE);
SAME(PointerAttribute::DevicePointer, HIP_POINTER_ATTRIBUTE_DEVICE_POINTER);
SAME(PointerAttribute::DeviceOrdinal, HIP_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
SAME(CaptureMode::Relaxed, hipStreamCaptureModeRelaxed);
SAME(CopyKind::ByAddresses, hipMemcpyDefault);
SAME(CaptureStatus::None, hipStreamCaptureStatusNone);
SAME(error_joins_capture, hipErrorStreamCaptureImplicit);
SAME(event_without_timing, hipEventDisableTiming);
SAME(host_alloc_portable, hipHostMallocPortable);
SAME(host_alloc_device_map, hipHostMallocMapped);
SAME(host_alloc_coherent, hipHostMallocCoherent);
SAME(stream_non_blocking, hipStreamNonBlocking);
SAME(offsetof(DeviceRecord, name), offsetof(hipDeviceProp_t, name));
SAME(offsetof(DeviceRecord, architecture), offsetof(hipDeviceProp_t, gcnArchName));
SAME(HIP_VERSION >= oldest_version, HIP_VERSION_MAJOR >= 6);
#if HIP_VERSION_MAJOR >= 6
SAME(MemoryType::Host, hipMemoryTypeHost);
SAME(MemoryType::Device, hipMemoryTypeDevice);
#endif
