#pragma once

#include "cpu/buffer.h"

namespace tegula::cpu {

/// Copies between buffers whose adjacent elements lie along different axes, turning square blocks in registers.
/// Builds nothing and returns false if the buffers are not of that kind, or do not divide into blocks.
bool copy_by_transposing(const Buffer& to, const Buffer& from, const std::function<Reg(Reg)>& convert);

}  // namespace tegula::cpu
