#pragma once

#include "cpu/frame.h"

namespace tegula::cpu {

/// How a `dot` is cut into blocks of sums that fit the registers.
struct Blocking {
  Blocking(const Frame& frame, const ir::Op& dot);

  int64_t panel_width() const { return int64_t{block_vectors} * lanes; }
  /// A vector of an operand of the `dot`, in the type of the sums.
  Reg to_sum_type(Reg vector, ir::Scalar format, bool is_unsigned = false) const;

  int64_t rows, columns, depth;
  Lane lane;  ///< Of the sums.
  int lanes, block_vectors, block_rows;
  /// Whether the bf16 instruction does the work. Then each i32 holds two neighbours along K, and `depth` counts pairs.
  bool multiplies_pairs;
};

/// An operand of a `dot` in the form that the micro-kernel reads. The left one is read an element at a time, so any
/// strides will do. The right one is cut into panels, each of which is read from front to back.
class PackedOperand {
 public:
  PackedOperand(Frame& frame, const ir::Op& dot, int index);

  ir::Value tile() const { return tile_; }
  int64_t bytes() const { return bytes_; }
  Buffer at(Reg address) const;
  /// The tile's own buffer, if it will do as it is; else an empty one.
  Buffer in_place() const;
  void pack(Reg address) const;

 private:
  void lay_out_rows();
  void lay_out_panels();
  void pack_pairs(const Buffer& panels) const;

  Frame& frame_;
  Blocking blocking_;
  ir::Value tile_;
  bool is_left_;
  bool is_unsigned_;
  /// What the tile is the transpose of, if it is one that is not stored.
  const ir::Op* transpose_ = nullptr;
  Buffer layout_;
  int64_t bytes_ = 0;
};

}  // namespace tegula::cpu
