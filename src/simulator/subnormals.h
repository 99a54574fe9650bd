#pragma once

#include <cstdint>

namespace tegula::simulator {

/// The bits of an f32, as the instructions that know no subnormals take and give them: those are a zero of their sign.
constexpr uint64_t flushed(uint64_t bits) { return (bits & 0x7F80'0000) == 0 ? bits & 0x8000'0000 : bits; }

}  // namespace tegula::simulator
