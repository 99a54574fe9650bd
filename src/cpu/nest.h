#pragma once

#include <functional>

#include "cpu/cursor.h"

namespace tegula::cpu {

/// The loops that walk a tile: one over its rows, and within it one over vectors.
struct Nest {
  ir::Shape shape;
  int lanes = 0;                  ///< 0 for the target's choice.
  RowBound bound;                 ///< If set, rows end soon after it; see `row_length`.
  Reg rows;                       ///< If set, only so many rows are needed, which are at least one.
  ir::Values inputs;              ///< The tiles that `step` evaluates.
  const ir::Op* store = nullptr;  ///< If set, `step` does nothing but this store.
  Reg may_stream;                 ///< Whether the store should bypass the caches where it can; absent for no.
  /// Values that are carried along each row, and the code that updates them and that receives them in the end.
  Regs initial;
  std::function<Regs(Cursor&, const Regs& carried)> step;
  std::function<void(const Place& row, Reg index, const Regs& carried)> end_row;
  /// If set, the values are carried on from row to row, and this receives them after the last.
  std::function<void(const Regs& carried)> end_tile;
};

/// How many of so many positions come before all that a bound masks off.
Reg count_inside(Frame& frame, int64_t extent, RowBound bound);
/// The margin of an op's result, if it is known where the op stands.
Margin known_margin(const Frame& frame, ir::Value tile, int axis);
/// How many positions along an axis of such a tile come before its margin. Absent if it has none.
Reg count_observed(Frame& frame, ir::Value tile, int axis);
/// How much of each row the loops of a nest cover. If not all, that includes an element past the bound.
Reg row_length(Frame& frame, const ir::Shape& shape, RowBound bound);

/// Builds the loops. They also fill the frame's pending tiles, which must suit them.
void build(Frame& frame, const Nest& nest);
/// The same for a nest that carries nothing.
void for_each_vector(Frame& frame, const ir::Values& inputs, const std::function<void(Cursor&)>& step, int lanes = 0);

/// Builds loops for the pending tiles, if there are any.
void flush(Frame& frame);

using Convert = std::function<Reg(Reg)>;
/// Computes a tile into a buffer of its shape, or at least the given `rows`. Nothing may be pending.
void fill(Frame& frame, const Buffer& buffer, ir::Value tile, const Convert& convert = {}, Reg rows = {});
void copy(Frame& frame, const Buffer& to, const Buffer& from);
/// Computes two tiles into a dense buffer whose last axis has an element of each.
void interleave(Frame& frame, const Buffer& pairs, ir::Value first, ir::Value second);

/// The buffer that holds a tile, or a transposed view of one that does; else an empty one.
Buffer view_of(Frame& frame, ir::Value tile);
/// The same, but a tile that has none is first computed into space that lasts for the present op.
Buffer staged(Frame& frame, ir::Value tile);

}  // namespace tegula::cpu
