#pragma once

#include <optional>

#include "cpu/frame.h"

namespace tegula::cpu {

/// The values of a tile of floats that follows from four bits of an integer and some scalars, as dequantised weights
/// do. One shuffle then replaces its ops.
struct NibbleTable {
  ir::Value index;  ///< Only its lowest four bits count.
  Reg entries;      ///< 16, of the tile's type.
};

/// Builds the table, if the tile has that form and the target such a shuffle.
std::optional<NibbleTable> tabulate(Frame& frame, ir::Value tile);

/// The entries that the lowest four bits of each lane pick. Lanes of both have 16 or 32 bits, and the indices fill
/// whole registers.
Reg look_up(Reg entries, Reg indices);

}  // namespace tegula::cpu
