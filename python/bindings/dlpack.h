#pragma once

#include <cstdint>

// The part of DLPack's binary interface (major version 1) through which arrays are read.
namespace tegula::python::dlpack {

enum class DeviceType : int32_t { Cpu = 1, Cuda = 2, CudaHost = 3, Rocm = 10, RocmHost = 11, CudaManaged = 13 };

enum class TypeCode : uint8_t {
  Int = 0,
  UInt = 1,
  Float = 2,
  Bfloat = 4,
  Bool = 6,
  Float8E4M3Fn = 10,
  Float8E4M3Fnuz = 11,
  Float8E5M2 = 12,
  Float8E5M2Fnuz = 13,
  Float8E8M0Fnu = 14,
  Float4E2M1Fn = 17,
};

struct Tensor {
  void* data;
  DeviceType device_type;
  int32_t device_id;
  int32_t rank;
  TypeCode code;
  uint8_t bits;
  uint16_t lanes;
  int64_t* shape;
  int64_t* strides;
  uint64_t byte_offset;

  uint64_t address() const { return reinterpret_cast<uint64_t>(data) + byte_offset; }
};

/// What a capsule named "dltensor_versioned" holds. One named "dltensor" starts with the tensor.
struct VersionedTensor {
  uint32_t major_version;
  uint32_t minor_version;
  void* manager;
  void* deleter;
  uint64_t flags;
  Tensor tensor;
};
inline constexpr uint64_t read_only_flag = 1;
inline constexpr uint64_t is_copied_flag = 2;

/// The table behind an array class's `__dlpack_c_exchange_api__`. Its functions return 0, or set a Python exception.
struct ExchangeApi {
  uint32_t major_version;
  uint32_t minor_version;
  const ExchangeApi* older;
  void* owning_conversions[3];
  int (*view)(void* object, Tensor* tensor);  ///< May be null.
  int (*current_stream)(DeviceType device_type, int32_t device_id, void** stream);
};

}  // namespace tegula::python::dlpack
