// The language's element types, as C++ types.
#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <type_traits>

#include "../runtime.h"

// The inner namespace keeps these names apart from the library's own.
namespace tegula::inline v1 {

enum class DType : tegula_dtype {
  Int1 = TEGULA_INT1,
  Int8 = TEGULA_INT8,
  Int16 = TEGULA_INT16,
  Int32 = TEGULA_INT32,
  Int64 = TEGULA_INT64,
  UInt8 = TEGULA_UINT8,
  UInt16 = TEGULA_UINT16,
  UInt32 = TEGULA_UINT32,
  UInt64 = TEGULA_UINT64,
  Float16 = TEGULA_FLOAT16,
  BFloat16 = TEGULA_BFLOAT16,
  Float32 = TEGULA_FLOAT32,
  Float64 = TEGULA_FLOAT64,
  Float8E4NV = TEGULA_FLOAT8E4NV,
  Float8E5 = TEGULA_FLOAT8E5,
  Float8E4B8 = TEGULA_FLOAT8E4B8,
  Float8E5B16 = TEGULA_FLOAT8E5B16,
  Float8E4B15 = TEGULA_FLOAT8E4B15,
};

/// A float that the host can store and convert. It rounds to nearest even; those of 8 bits saturate.
template <DType Type, typename Bits, int FractionBits>
struct NarrowFloat {
  static constexpr DType dtype = Type;

  NarrowFloat() = default;
  explicit NarrowFloat(double number)
      : bits(static_cast<Bits>((std::signbit(number) ? sign : 0) | encode(std::abs(number)))) {}

  operator float() const {
    int code = bits & (sign - 1), exponent = std::max(code >> FractionBits, 1);
    float magnitude =
        std::ldexp(static_cast<float>(code - ((exponent - 1) << FractionBits)), exponent - bias - FractionBits);
    if (code > largest)
      magnitude =
          code == top_exponent ? std::numeric_limits<float>::infinity() : std::numeric_limits<float>::quiet_NaN();
    return bits & sign ? -magnitude : magnitude;
  }

  Bits bits;

 private:
  static constexpr int sign = 1 << (8 * sizeof(Bits) - 1);
  static constexpr int top_exponent = sign - (1 << FractionBits);
  static constexpr int bias = top_exponent >> (FractionBits + 1);
  static constexpr int largest = Type == DType::Float8E4NV ? sign - 2 : top_exponent - 1;

  static int encode(double magnitude) {
    constexpr int too_large = sizeof(Bits) == 1 ? largest : top_exponent;
    if (std::isnan(magnitude)) return sign - 1;
    int exponent = std::max(magnitude == 0 ? -bias : std::ilogb(magnitude), 1 - bias);
    if (exponent > bias + 1) return too_large;
    auto steps = static_cast<int>(std::nearbyint(std::ldexp(magnitude, FractionBits - exponent)));
    return std::min(((exponent + bias - 1) << FractionBits) + steps, too_large);
  }
};

using Half = NarrowFloat<DType::Float16, uint16_t, 10>;
using BFloat16 = NarrowFloat<DType::BFloat16, uint16_t, 7>;
using Float8E4M3 = NarrowFloat<DType::Float8E4NV, uint8_t, 3>;
using Float8E5M2 = NarrowFloat<DType::Float8E5, uint8_t, 2>;

/// The element type that `T` holds, or `DType{}`. Specialise it for a type of your own, such as CUDA's `__half`.
template <typename T>
inline constexpr DType dtype_of = [] {
  if constexpr (requires { DType{T::dtype}; })
    return T::dtype;
  else if constexpr (std::is_same_v<T, bool>)
    return DType::Int1;
  else if constexpr (std::is_same_v<T, float>)
    return DType::Float32;
  else if constexpr (std::is_same_v<T, double>)
    return DType::Float64;
  else if constexpr (std::is_integral_v<T> && !std::is_same_v<T, char>)
    return sizeof(T) > 8 ? DType{}
                         : DType((std::is_signed_v<T> ? TEGULA_INT8 : TEGULA_UINT8) + std::countr_zero(sizeof(T)));
  else
    return DType{};
}();

template <typename T>
concept Element = dtype_of<std::remove_const_t<T>> != DType{};

}  // namespace tegula::inline v1
