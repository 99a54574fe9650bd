#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "ir/type.h"

namespace tegula::frontend {

/// An element type of the language. It keeps what the IR forgets: an integer's sign and a pointer's pointee.
struct DType {
  /// What the bits mean, where the IR's type leaves that open.
  enum class Reading : uint8_t {
    Usual,
    Unsigned,  ///< For i1 too.
    Bias15,    ///< float8e4b15, which the IR carries as f8e4m3 and never interprets.
  };

  ir::Scalar base = ir::Scalar::I32;  ///< What is left after following every pointer.
  Reading reading = Reading::Usual;   ///< Of `base`.
  uint8_t pointer_depth = 0;
  bool is_const = false;  ///< Whether stores through this pointer are refused.

  constexpr bool is_pointer() const { return pointer_depth != 0; }
  constexpr ir::Scalar scalar() const { return is_pointer() ? ir::Scalar::Ptr : base; }
  constexpr int bits() const { return ir::bit_width(scalar()); }
  constexpr bool is_bool() const { return scalar() == ir::Scalar::I1; }
  constexpr bool is_integer() const { return ir::is_integer(scalar()); }
  constexpr bool is_signed() const { return is_integer() && reading == Reading::Usual; }
  constexpr bool is_unsigned() const { return is_integer() && reading == Reading::Unsigned; }
  constexpr bool is_float() const { return ir::is_float(scalar()); }
  constexpr bool is_float8() const { return ir::is_float8(scalar()); }

  constexpr DType pointer(bool to_const = false) const {
    return {base, reading, static_cast<uint8_t>(pointer_depth + 1), to_const};
  }
  constexpr DType pointee() const { return {base, reading, static_cast<uint8_t>(pointer_depth - 1)}; }
  friend bool operator==(DType, DType) = default;
};

inline constexpr DType int1{ir::Scalar::I1, DType::Reading::Unsigned};
inline constexpr DType int8{ir::Scalar::I8};
inline constexpr DType int16{ir::Scalar::I16};
inline constexpr DType int32{ir::Scalar::I32};
inline constexpr DType int64{ir::Scalar::I64};
inline constexpr DType uint8{ir::Scalar::I8, DType::Reading::Unsigned};
inline constexpr DType uint16{ir::Scalar::I16, DType::Reading::Unsigned};
inline constexpr DType uint32{ir::Scalar::I32, DType::Reading::Unsigned};
inline constexpr DType uint64{ir::Scalar::I64, DType::Reading::Unsigned};
inline constexpr DType float8e4nv{ir::Scalar::F8E4M3};
inline constexpr DType float8e4b15{ir::Scalar::F8E4M3, DType::Reading::Bias15};
inline constexpr DType float8e5{ir::Scalar::F8E5M2};
inline constexpr DType float8e4b8{ir::Scalar::F8E4M3Fnuz};
inline constexpr DType float8e5b16{ir::Scalar::F8E5M2Fnuz};
inline constexpr DType float16{ir::Scalar::F16};
inline constexpr DType bfloat16{ir::Scalar::BF16};
inline constexpr DType float32{ir::Scalar::F32};
inline constexpr DType float64{ir::Scalar::F64};

DType integer_dtype(int bits, bool is_signed);

/// Reads a signature's spelling (`i32`, `u1`, `*fp16`, `*kbf16` for const), `str` of a dtype (`int32`, `fp8e5`) or its
/// name in the language (`float16`).
std::optional<DType> parse_dtype(std::string_view text);
/// As `str` of a dtype: `int32`, `fp16`, `pointer<bf16>`.
void append_text(std::string& out, DType dtype);

}  // namespace tegula::frontend
