#pragma once

#include "simulator/memory.h"
#include "simulator/tensor_maps.h"

namespace tegula::simulator {

/// What PTX can do and no thread op does. Each stands in a program as an `inline_asm` with this `id`.
enum class Extra : uint8_t {
  LoadLocal,        ///< Takes the address.
  StoreLocal,       ///< Takes the address and the values.
  Print,            ///< `vprintf`: takes the address of the format, and that of the values in local memory.
  Fail,             ///< Takes the address of a failed assert's text, which is empty after any other trap.
  ReplaceMapField,  ///< `kind` is the `MapField`, and `axis` its axis.
  ReadTimer,        ///< Gives the host's nanoseconds.
};

/// Runs the one that the warp is at.
void run_extra(Warp& warp, Memory& memory, TensorMaps& maps);

}  // namespace tegula::simulator
