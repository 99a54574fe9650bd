#pragma once

#include <cstdint>

#include "ir/attributes.h"
#include "ir/type.h"

namespace tegula::ir {

/// Exact, for every float type.
double decode_float(Scalar format, uint64_t bits);
/// Rounds once, as `fcast` does.
uint64_t encode_float(Scalar format, double number, Rounding rounding = Rounding::NearestEven);

}  // namespace tegula::ir
