#pragma once

#include "cpu/buffer.h"
#include "cpu/lookahead.h"

namespace tegula::cpu {

/// Copies between buffers whose adjacent elements lie along different axes, turning square blocks in registers.
/// Builds nothing and returns false if the buffers are not of that kind, or do not divide into blocks.
/// Otherwise it also prefetches what `claim_forecasts` gives.
bool copy_by_transposing(const Buffer& to, const Buffer& from, const std::function<Reg(Reg)>& convert,
                         const std::function<Lookahead::Forecasts()>& claim_forecasts);

}  // namespace tegula::cpu
