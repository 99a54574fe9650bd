#pragma once

#include <vector>

#include "cpu/target.h"
#include "llvm/emitter.h"

namespace tegula::cpu {

/// Where a vector lies along one axis of a tile: lane `i` is at `start + i * step`.
struct Coordinate {
  Reg start;
  int64_t step = 0;

  friend bool operator==(const Coordinate&, const Coordinate&) = default;
};
using Place = SmallVector<Coordinate, 4>;

/// The place of an element, given its row-major index.
Place place_of(const ir::Shape& shape, Reg index);
/// Visits every place of a shape in one loop, and gives its row-major index too.
void for_each_place(Emitter& emitter, const ir::Shape& shape, const std::function<void(const Place&, Reg)>& visit);
/// The same element of a shape that differs only in axes of extent 1.
Place same_place(Emitter& emitter, const Place& place, const ir::Shape& from, const ir::Shape& to);

/// A tile in the thread's arena, or a view of one. Reading a vector's length past either end is harmless.
struct Buffer {
  Reg base;
  Lane lane;
  ir::Shape shape;
  SmallVector<int64_t> strides;  ///< In elements.
  /// If not zero, the last axis is cut into panels of this width, which lie `panel_stride` elements apart.
  int64_t panel_width = 0;
  int64_t panel_stride = 0;

  static Buffer dense(Reg base, Lane lane, const ir::Shape& shape);
  explicit operator bool() const { return static_cast<bool>(base); }
  int element_bytes() const { return (lane.bits + 7) / 8; }

  Buffer transposed(std::span<const int32_t> axes) const;
  /// The part from `offset` on along an axis that has `extent` elements.
  Buffer sliced(int axis, int64_t offset, int32_t extent) const;

  Reg address(const Place& place) const;
  /// Gives a scalar if all lanes lie at one element. Lanes that are not `active` hold anything.
  Reg read(const Place& place, int lanes, Reg active = {}) const;
  /// Reads with a vector of indices in place of one coordinate.
  Reg read_indexed(Place place, int axis, Reg indices, Reg active) const;
  void write(const Place& place, Reg value, Reg active = {}) const;
};

/// Lays out one program's buffers in the memory that its thread provides, reusing that of dead tiles.
class Arena {
 public:
  explicit Arena(Reg memory) : memory_(memory) {}

  Reg start() const { return memory_; }
  /// The space is kept until the op at position `last_use` has ended.
  Reg allocate(int64_t bytes, uint32_t last_use);
  Buffer allocate(Lane lane, const ir::Shape& shape, uint32_t last_use);
  /// Keeps a buffer's space for a new tile, if it would otherwise be freed after `position`.
  bool take_over(const Buffer& buffer, uint32_t position, uint32_t last_use);
  void release_before(uint32_t position);
  int64_t bytes() const { return end_ + margin; }

 private:
  static constexpr int64_t margin = 1024, alignment = 64;
  struct Span {
    int64_t offset;
    int64_t bytes;
    uint32_t last_use;
    Reg base;
  };

  Reg memory_;
  std::vector<Span> live_;  ///< In order of offset.
  int64_t end_ = margin;
};

}  // namespace tegula::cpu
