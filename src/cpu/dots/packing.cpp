#include "cpu/dots/packing.h"

#include <algorithm>

#include "cpu/nest.h"
#include "llvm/conversions.h"
#include "support/bits.h"

namespace tegula::cpu {
namespace {

using ir::Attr;
using ir::Scalar;

/// More rows than this add code, but no speed.
constexpr int most_rows = 8;
/// The rows of a larger tile compete for the sets of the first cache.
constexpr int64_t most_unpacked_bytes = 32 << 10;
constexpr int64_t page = 4096;

/// Views a buffer of 16-bit elements, adjacent along an axis of even extent, as one of 32-bit elements.
Buffer as_pairs(Buffer buffer, size_t axis) {
  buffer.lane = int_lane(32);
  buffer.shape[axis] /= 2;
  for (int64_t& stride : buffer.strides) stride /= 2;
  buffer.strides[axis] = 1;
  return buffer;
}

}  // namespace

Blocking::Blocking(const Frame& frame, const ir::Op& dot) {
  const ir::Type& type = frame.function.type(dot.result());
  rows = type.shape[type.shape.size() - 2];
  columns = type.shape.back();
  depth = frame.shape(dot.operands[0]).back();
  lane = {is_float(type.element) ? Lane::Float : Lane::Integer, std::max(32, bit_width(type.element))};

  const Target& target = frame.emitter.target();
  lanes = static_cast<int>(std::min<int64_t>(target.lanes * 32 / lane.bits, next_power_of_two(columns)));
  block_vectors =
      static_cast<int>(std::min<int64_t>(target.registers / 8, next_power_of_two(ceil_div(columns, lanes))));
  // The registers hold the sums, a row of the panel, and two values in passing.
  block_rows = std::min((target.registers - block_vectors - 2) / block_vectors, most_rows);
  auto is_bf16 = [&](int operand) { return frame.function.type(dot.operands[operand]).element == Scalar::BF16; };
  multiplies_pairs = target.has_bf16_dot && is_bf16(0) && is_bf16(1) && lanes == target.lanes && depth % 2 == 0;
  if (multiplies_pairs) depth /= 2;
}

Reg Blocking::to_sum_type(Reg vector, Scalar format, bool is_unsigned) const {
  return is_float(format) ? widen(vector, format).to(lane) : vector.to(lane, !is_unsigned);
}

PackedOperand::PackedOperand(Frame& frame, const ir::Op& dot, int index)
    : frame_(frame),
      blocking_(frame, dot),
      tile_(dot.operands[index]),
      is_left_(index == 0),
      is_unsigned_(dot.get<bool>(is_left_ ? Attr::LhsUnsigned : Attr::RhsUnsigned)) {
  if (!frame.plan.is_stored(tile_)) transpose_ = frame.function.definition(tile_, ir::Opcode::Transpose);
  is_left_ ? lay_out_rows() : lay_out_panels();
  bytes_ = round_up(bytes_, cache_line);
  // Like parts of successive operands should not fall into the same sets of the cache.
  int64_t part =
      blocking_.depth * (is_left_ ? blocking_.block_rows : blocking_.panel_width()) * blocking_.lane.bits / 8;
  if (bytes_ % page == 0) bytes_ += round_up(part % page, cache_line);
}

void PackedOperand::lay_out_rows() {
  bool stays_turned = transpose_ && !blocking_.multiplies_pairs;
  ir::Shape shape = frame_.shape(stays_turned ? transpose_->operands[0] : tile_), padded = shape;
  // Then each step along K takes another row, and those should spread over the cache's sets.
  if (stays_turned && shape.back() % 64 == 0) padded.back() += 16;
  layout_ = Buffer::dense({}, blocking_.multiplies_pairs ? frame_.lane(tile_) : blocking_.lane, padded);
  layout_.shape = shape;
  bytes_ = ir::element_count(padded) * layout_.element_bytes();
  if (!stays_turned) transpose_ = nullptr;
}

void PackedOperand::lay_out_panels() {
  ir::Shape shape = frame_.shape(tile_);
  shape[shape.size() - 2] = static_cast<int32_t>(blocking_.depth);
  // A panel has its full width even if the tile is narrower, so that whole vectors can be read.
  shape.back() = static_cast<int32_t>(blocking_.panel_width());
  layout_ = Buffer::dense({}, blocking_.multiplies_pairs ? int_lane(32) : blocking_.lane, shape);
  layout_.shape.back() = static_cast<int32_t>(blocking_.columns);
  int64_t panels = ceil_div(blocking_.columns, blocking_.panel_width());
  if (panels > 1) {
    layout_.panel_width = blocking_.panel_width();
    layout_.panel_stride = ir::element_count(shape);
  }
  bytes_ = panels * ir::element_count(shape) * layout_.element_bytes();
}

Buffer PackedOperand::at(Reg address) const {
  Buffer buffer = layout_;
  buffer.base = address;
  if (!is_left_) return buffer;
  if (blocking_.multiplies_pairs) return as_pairs(buffer, buffer.shape.size() - 1);
  return transpose_ ? buffer.transposed(transpose_->attributes.list(Attr::Axes)) : buffer;
}

Buffer PackedOperand::in_place() const {
  Buffer view = is_left_ ? view_of(frame_, tile_) : frame_.buffer(tile_);
  if (!view) return {};
  if (blocking_.multiplies_pairs)
    return is_left_ && view.strides.back() == 1 ? as_pairs(view, view.shape.size() - 1) : Buffer();
  bool is_near = is_left_ || blocking_.columns <= blocking_.panel_width() ||
                 blocking_.depth * blocking_.columns * view.element_bytes() <= most_unpacked_bytes;
  return view.lane == blocking_.lane && is_near ? view : Buffer();
}

void PackedOperand::pack(Reg address) const {
  Buffer buffer = layout_;
  buffer.base = address;
  if (blocking_.multiplies_pairs && !is_left_) return pack_pairs(buffer);
  fill(frame_, buffer, is_left_ && transpose_ ? transpose_->operands[0] : tile_, [&](Reg vector) {
    if (blocking_.multiplies_pairs) return vector;
    return blocking_.to_sum_type(vector, frame_.function.type(tile_).element, is_unsigned_);
  });
}

void PackedOperand::pack_pairs(const Buffer& panels) const {
  size_t along_k = panels.shape.size() - 2;
  Buffer source = staged(frame_, tile_);
  if (source.strides[along_k] == 1) return copy(frame_, panels, as_pairs(source, along_k));
  auto interleave = [&](Cursor& cursor, const Regs&) {
    auto row = [&](int parity) {
      Place place = cursor.place();
      place[along_k].start = place[along_k].start * 2 + parity;
      return source.read(place, cursor.lanes(), cursor.active()).to(panels.lane, false);
    };
    Reg even = row(0);
    cursor.write(panels, even | row(1) << 16);
    return Regs();
  };
  build(frame_, {.shape = panels.shape, .step = interleave});
}

}  // namespace tegula::cpu
