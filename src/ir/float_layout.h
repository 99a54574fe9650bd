#pragma once

#include <cstdint>

#include "ir/type.h"
#include "support/error.h"

namespace tegula::ir {

/// What the bits of a float type mean, for those of up to 32 bits.
struct FloatLayout {
  int fraction_bits;
  int bias;
  uint32_t largest;  ///< The code of the largest finite value. An infinity, if there is one, is the next.
  uint32_t nan;
  bool has_infinity;
  bool has_negative_zero;
};

inline FloatLayout float_layout(Scalar scalar) {
  switch (scalar) {
    case Scalar::F8E4M3: return {3, 7, 0x7E, 0x7F, false, true};
    case Scalar::F8E5M2: return {2, 15, 0x7B, 0x7F, true, true};
    case Scalar::F8E4M3Fnuz: return {3, 8, 0x7F, 0x80, false, false};
    case Scalar::F8E5M2Fnuz: return {2, 16, 0x7F, 0x80, false, false};
    case Scalar::F16: return {10, 15, 0x7BFF, 0x7FFF, true, true};
    case Scalar::BF16: return {7, 127, 0x7F7F, 0x7FFF, true, true};
    case Scalar::F32: return {23, 127, 0x7F7FFFFF, 0x7FFFFFFF, true, true};
    default: TEGULA_UNREACHABLE();
  }
}

}  // namespace tegula::ir
