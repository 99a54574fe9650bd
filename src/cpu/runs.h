#pragma once

#include <array>
#include <optional>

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
    int repeat = 1;  ///< So many neighbours share an address, as with the index `i // 2`. Only for loads, whose step is
                     ///< then one element.
  };

  Reg length;  ///< In elements; may be 0, and never passes the row's end.
  SmallVector<Access> accesses;
  Reg streams;  ///< Whether its store bypasses the caches; absent for no.

  const Access& access(const ir::Op& op) const;
};

/// Builds scalar code that measures the run which starts at `place`, for loads and stores of that shape.
/// If it `masks_lanes`, a small constant bound does not end it, but masks the lanes of its loads.
Run measure_run(Frame& frame, std::span<const ir::Op* const> accesses, const ir::Shape& shape, const Place& place,
                Reg row_end, int lanes, bool masks_lanes = false);

/// The usual case: a whole row is one run, with nothing masked off.
struct PlainRow {
  Run run;
  Reg holds;  ///< Whether that is so this time.
};
PlainRow measure_plain_row(Frame& frame, std::span<const ir::Op* const> accesses, const ir::Shape& shape,
                           const Place& start, Reg row_end, int lanes);

/// Where a matrix lies whose element (i, j) is at `base + i / repeats[0] * steps[0] + j / repeats[1] * steps[1]`.
struct Lattice {
  Reg base;
  std::array<Reg, 2> steps;  ///< In bytes.
  std::array<int64_t, 2> repeats;
  Reg holds;  ///< Whether that is so this time, and nothing is masked off.
};
/// Builds scalar code that finds it for a load of rank 2, if its addresses and its mask have a form that allows that.
std::optional<Lattice> measure_lattice(Frame& frame, const ir::Op& load);

}  // namespace tegula::cpu
