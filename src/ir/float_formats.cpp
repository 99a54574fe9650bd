#include "ir/float_formats.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

#include "ir/float_layout.h"
#include "support/bits.h"

namespace tegula::ir {

double decode_float(Scalar scalar, uint64_t bits) {
  if (scalar == Scalar::F64) return std::bit_cast<double>(bits);
  if (scalar == Scalar::F32) return std::bit_cast<float>(static_cast<uint32_t>(bits));
  FloatLayout format = float_layout(scalar);
  int sign_bit = bit_width(scalar) - 1;
  uint64_t code = low_bits(bits, sign_bit);
  double sign = bits >> sign_bit & 1 ? -1 : 1;
  if (format.has_infinity && code == format.largest + 1) return sign * std::numeric_limits<double>::infinity();
  if (code > format.largest || bits == format.nan) return std::numeric_limits<double>::quiet_NaN();
  int exponent = std::max(static_cast<int>(code >> format.fraction_bits), 1);
  uint64_t significand = code - (static_cast<uint64_t>(exponent - 1) << format.fraction_bits);
  auto unit = std::bit_cast<double>(static_cast<uint64_t>(1023 + exponent - format.bias - format.fraction_bits) << 52);
  // Signed, because compilers convert an unsigned zero to -0 while the host rounds down.
  return sign * static_cast<double>(static_cast<int64_t>(significand)) * unit;
}

uint64_t encode_float(Scalar scalar, double number, Rounding rounding) {
  if (scalar == Scalar::F64) return std::bit_cast<uint64_t>(number);
  if (scalar == Scalar::F32 && rounding == Rounding::NearestEven)
    return std::bit_cast<uint32_t>(static_cast<float>(number));
  FloatLayout format = float_layout(scalar);
  if (std::isnan(number)) return format.nan;

  bool negative = std::signbit(number);
  bool nearest = rounding == Rounding::NearestEven;
  bool outward = rounding == (negative ? Rounding::Down : Rounding::Up);
  uint64_t code = format.largest + 1;
  if (!std::isinf(number)) {
    // Counting in units of the last place makes subnormals and the carry into the exponent need no care.
    int exponent = std::max(number == 0 ? INT32_MIN : std::ilogb(number), 1 - format.bias);
    double units = std::ldexp(std::fabs(number), format.fraction_bits - exponent);
    units = nearest ? std::nearbyint(units) : outward ? std::ceil(units) : std::floor(units);
    code = (static_cast<uint64_t>(exponent + format.bias - 1) << format.fraction_bits) + static_cast<uint64_t>(units);
    code = std::min<uint64_t>(code, format.largest + (nearest || outward));
  }
  if (is_float8(scalar)) code = std::min<uint64_t>(code, format.largest);
  if (code == 0 && !format.has_negative_zero) return 0;
  return code | static_cast<uint64_t>(negative) << (bit_width(scalar) - 1);
}

}  // namespace tegula::ir
