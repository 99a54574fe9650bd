// Compiles only if Tegula's declarations of the CUDA driver agree with NVIDIA's header.

#include <cuda.h>

#include "../declarations.h"
#include "runtime/cuda/driver.h"

using namespace tegula::runtime;
using namespace tegula::runtime::cuda;

TEGULA_GPU_FUNCTIONS(CHECK_FUNCTION)
TEGULA_CUDA_FUNCTIONS(CHECK_FUNCTION)
TEGULA_GREEN_FUNCTIONS(CHECK_FUNCTION)

SAME(error_invalid_context, CUDA_ERROR_INVALID_CONTEXT);
SAME(error_invalid_handle, CUDA_ERROR_INVALID_HANDLE);
SAME(error_launch_out_of_resources, CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES);
SAME(error_cooperative_launch_too_large, CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE);
SAME(DeviceAttribute::RegistersPerBlock, CU_DEVICE_ATTRIBUTE_MAX_REGISTERS_PER_BLOCK);
SAME(DeviceAttribute::ClockRate, CU_DEVICE_ATTRIBUTE_CLOCK_RATE);
SAME(DeviceAttribute::MultiprocessorCount, CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT);
SAME(DeviceAttribute::MemoryClockRate, CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE);
SAME(DeviceAttribute::MemoryBusWidth, CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH);
SAME(DeviceAttribute::L2Bytes, CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE);
SAME(DeviceAttribute::CapabilityMajor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR);
SAME(DeviceAttribute::CapabilityMinor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR);
SAME(DeviceAttribute::OptInSharedBytesPerBlock, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN);
SAME(FunctionAttribute::MaxThreadsPerBlock, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
SAME(FunctionAttribute::LocalBytes, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES);
SAME(FunctionAttribute::Registers, CU_FUNC_ATTRIBUTE_NUM_REGS);
SAME(FunctionAttribute::MaxDynamicSharedBytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES);
SAME(PointerAttribute::MemoryType, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
SAME(PointerAttribute::DevicePointer, CU_POINTER_ATTRIBUTE_DEVICE_POINTER);
SAME(PointerAttribute::DeviceOrdinal, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
SAME(MemoryType::Host, CU_MEMORYTYPE_HOST);
SAME(MemoryType::Device, CU_MEMORYTYPE_DEVICE);
SAME(JitOption::ErrorLog, CU_JIT_ERROR_LOG_BUFFER);
SAME(JitOption::ErrorLogBytes, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
SAME(JitOption::OptimizationLevel, CU_JIT_OPTIMIZATION_LEVEL);
SAME(LaunchAttributeId::Cooperative, CU_LAUNCH_ATTRIBUTE_COOPERATIVE);
SAME(LaunchAttributeId::ProgrammaticStreamSerialization, CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION);
SAME(CaptureMode::Relaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
SAME(CaptureStatus::None, CU_STREAM_CAPTURE_STATUS_NONE);
SAME(error_joins_capture, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
SAME(event_without_timing, CU_EVENT_DISABLE_TIMING);
SAME(host_alloc_portable, CU_MEMHOSTALLOC_PORTABLE);
SAME(host_alloc_device_map, CU_MEMHOSTALLOC_DEVICEMAP);
SAME(stream_non_blocking, CU_STREAM_NON_BLOCKING);
SAME(ResourceKind::Multiprocessors, CU_DEV_RESOURCE_TYPE_SM);
SAME(AffinityKind::Multiprocessors, CU_EXEC_AFFINITY_TYPE_SM_COUNT);
SAME(MapElement::U8, CU_TENSOR_MAP_DATA_TYPE_UINT8);
SAME(MapElement::U16, CU_TENSOR_MAP_DATA_TYPE_UINT16);
SAME(MapElement::U32, CU_TENSOR_MAP_DATA_TYPE_UINT32);
SAME(MapElement::U64, CU_TENSOR_MAP_DATA_TYPE_UINT64);
SAME(MapInterleave::None, CU_TENSOR_MAP_INTERLEAVE_NONE);
SAME(MapSwizzle::None, CU_TENSOR_MAP_SWIZZLE_NONE);
SAME(MapSwizzle::Bytes32, CU_TENSOR_MAP_SWIZZLE_32B);
SAME(MapSwizzle::Bytes64, CU_TENSOR_MAP_SWIZZLE_64B);
SAME(MapSwizzle::Bytes128, CU_TENSOR_MAP_SWIZZLE_128B);
SAME(MapL2Promotion::Bytes128, CU_TENSOR_MAP_L2_PROMOTION_L2_128B);
SAME(MapFill::Zero, CU_TENSOR_MAP_FLOAT_OOB_FILL_NONE);

SAME(offsetof(LaunchAttribute, value), offsetof(CUlaunchAttribute, value));
SAME(offsetof(LaunchConfig, block), offsetof(CUlaunchConfig, blockDimX));
SAME(offsetof(LaunchConfig, shared_bytes), offsetof(CUlaunchConfig, sharedMemBytes));
SAME(offsetof(LaunchConfig, stream), offsetof(CUlaunchConfig, hStream));
SAME(offsetof(LaunchConfig, attributes), offsetof(CUlaunchConfig, attrs));
SAME(offsetof(LaunchConfig, attribute_count), offsetof(CUlaunchConfig, numAttrs));
SAME(offsetof(Resource, multiprocessors), offsetof(CUdevResource, sm.smCount));
SAME(offsetof(Affinity, multiprocessors), offsetof(CUexecAffinityParam, param.smCount.val));
SAME(sizeof(LaunchAttribute), sizeof(CUlaunchAttribute));
static_assert(alignof(EncodedTensorMap) >= alignof(CUtensorMap));
