#pragma once

#include "cpu/frame.h"

namespace tegula::cpu {

/// A stretch of a tile's row over which accesses are simple: each walks through memory in even steps, under a
/// mask that does not change. A row is cut into runs at run time, where a bound is crossed or an index wraps.
struct Run {
  struct Access {
    const ir::Op* op = nullptr;
    Reg origin;             ///< The address that the row's first element would have. Absent if addresses are irregular.
    Reg step;               ///< In bytes.
    Reg mask;               ///< A scalar. Absent if the mask is irregular.
    Reg element;            ///< What a load gives throughout, if it has only one address.
    bool is_dense = false;  ///< Whether the step is known to be one element.
  };

  Reg length;  ///< In elements; may be 0, and never passes the row's end.
  SmallVector<Access> accesses;
  Reg streams;  ///< Whether its store bypasses the caches; absent for no.

  const Access& access(const ir::Op& op) const;
};

/// Builds scalar code that measures the run which starts at `place`, for loads and stores of that shape.
Run measure_run(Frame& frame, std::span<const ir::Op* const> accesses, const ir::Shape& shape, const Place& place,
                Reg row_end, int lanes);

}  // namespace tegula::cpu
