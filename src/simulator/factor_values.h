#pragma once

#include <vector>

#include "ir/float_formats.h"
#include "support/bits.h"

namespace tegula::simulator {

/// The bits of a float32 that tf32 and xf32 keep.
inline constexpr uint32_t tf32_bits = 0xFFFFE000;

/// The value of each bit pattern of a type of 8 or 16 bits.
template <ir::Scalar type, bool is_unsigned = false>
const float* value_table() {
  static const std::vector<float> table = [] {
    std::vector<float> values(1 << bit_width(type));
    for (uint64_t bits = 0; bits < values.size(); ++bits) {
      values[bits] = is_float(type)
                         ? static_cast<float>(ir::decode_float(type, bits))
                         : static_cast<float>(is_unsigned ? static_cast<int64_t>(bits) : sign_extend(bits, 8));
    }
    return values;
  }();
  return table.data();
}

}  // namespace tegula::simulator
