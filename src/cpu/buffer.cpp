#include "cpu/buffer.h"

#include <algorithm>

#include "llvm/vector_memory.h"
#include "support/bits.h"

namespace tegula::cpu {
namespace {

Lane lane_in_memory(const Buffer& buffer) { return buffer.lane.bits == 1 ? int_lane(8) : buffer.lane; }

/// The elements from one lane to the next.
int64_t lane_stride(const Buffer& buffer, const Place& place) {
  int64_t stride = 0;
  for (size_t axis = 0; axis < place.size(); ++axis) stride += place[axis].step * buffer.strides[axis];
  return stride;
}

Reg lane_addresses(const Buffer& buffer, const Place& place, int lanes) {
  Reg steps = buffer.base.emitter->ramp(int_lane(64), lanes, lane_stride(buffer, place) * buffer.element_bytes());
  return buffer.address(place).to_int(64) + steps;
}

}  // namespace

Place place_of(const ir::Shape& shape, Reg index) {
  Place place(shape.size());
  int64_t inner = 1, total = ir::element_count(shape);
  for (size_t axis = shape.size(); axis-- > 0;) {
    Reg coordinate = udiv(index, inner);
    inner *= shape[axis];
    place[axis].start = inner == total && shape[axis] > 1 ? coordinate : urem(coordinate, shape[axis]);
  }
  return place;
}

void for_each_place(Emitter& emitter, const ir::Shape& shape, const std::function<void(const Place&, Reg)>& visit) {
  emitter.count(ir::element_count(shape), 1, [&](Reg index) { visit(place_of(shape, index), index); });
}

Place same_place(Emitter& emitter, const Place& place, const ir::Shape& from, const ir::Shape& to) {
  Place moved(to.size(), {emitter.index(0)});
  size_t source = 0;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    if (to[axis] == 1) continue;
    while (from[source] == 1) ++source;
    moved[axis] = place[source++];
  }
  return moved;
}

Buffer Buffer::dense(Reg base, Lane lane, const ir::Shape& shape) {
  Buffer buffer{base, lane, shape, SmallVector<int64_t>(shape.size(), 1)};
  for (size_t axis = shape.size(); axis-- > 1;) buffer.strides[axis - 1] = buffer.strides[axis] * shape[axis];
  return buffer;
}

Buffer Buffer::transposed(std::span<const int32_t> axes) const {
  Buffer view = *this;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    view.shape[axis] = shape[axes[axis]];
    view.strides[axis] = strides[axes[axis]];
  }
  return view;
}

Buffer Buffer::sliced(int axis, int64_t offset, int32_t extent) const {
  Buffer view = *this;
  view.base = base.advanced(base.emitter->index(offset * strides[axis] * element_bytes()));
  view.shape[axis] = extent;
  return view;
}

Reg Buffer::address(const Place& place) const {
  Reg at = base;
  for (size_t axis = 0; axis < place.size(); ++axis) {
    Reg coordinate = place[axis].start;
    if (panel_width != 0 && axis + 1 == place.size()) {
      at = at.advanced(udiv(coordinate, panel_width) * (panel_stride * element_bytes()));
      coordinate = urem(coordinate, panel_width);
    }
    at = at.advanced(coordinate * (strides[axis] * element_bytes()));
  }
  return at;
}

Reg Buffer::read(const Place& place, int lanes, Reg active) const {
  Emitter& emitter = *base.emitter;
  Lane stored = lane_in_memory(*this);
  int64_t stride = lanes == 1 ? 0 : lane_stride(*this, place);
  if (stride == 0) return emitter.load(address(place), stored).to(lane);
  if (Window::suits(stride)) {
    Window window{lanes, stride};
    return window.compact(emitter.load(window.start(address(place), stored), stored, window.width())).to(lane);
  }
  if (!active) return load_strided(address(place), emitter.index(stride * element_bytes()), stored, lanes).to(lane);
  return gather(lane_addresses(*this, place, lanes), active, emitter.constant(stored, 0).splat(lanes)).to(lane);
}

Reg Buffer::read_indexed(Place place, int axis, Reg indices, Reg active) const {
  Emitter& emitter = *base.emitter;
  place[axis] = {emitter.index(0)};
  Reg inside = intrinsic("llvm.umin", {indices, indices.like(shape[axis] - 1)});
  Reg addresses = lane_addresses(*this, place, indices.lanes()) + inside.to_int(64) * (strides[axis] * element_bytes());
  return gather_unrolled(addresses, active, emitter.constant(lane_in_memory(*this), 0).splat(indices.lanes()), base)
      .to(lane);
}

void Buffer::write(const Place& place, Reg value, Reg active) const {
  Emitter& emitter = *base.emitter;
  int lanes = value.lanes();
  value = value.to(lane_in_memory(*this), false);
  int64_t stride = lanes == 1 ? 1 : lane_stride(*this, place);
  if (!Window::suits(stride) && !active)
    return store_strided(address(place), emitter.index(stride * element_bytes()), value);
  if (!Window::suits(stride)) return scatter(lane_addresses(*this, place, lanes), active, value);

  Window window{lanes, stride};
  Reg start = window.start(address(place), value.lane());
  Reg wide = window.spread(value), mask = window.spread_mask(emitter, active);
  if (!mask || has_fast_masked_store(emitter.target())) return store_lanes(start, mask, wide);
  // No other thread sees the arena, so the neighbours can be written back.
  emitter.store(start, select(mask, wide, emitter.load(start, value.lane(), window.width())));
}

Reg Arena::allocate(int64_t bytes, uint32_t last_use) {
  bytes = round_up(bytes, alignment);
  int64_t offset = margin;
  auto next = live_.begin();
  for (; next != live_.end() && next->offset < offset + bytes; ++next) offset = next->offset + next->bytes;
  end_ = std::max(end_, offset + bytes);
  return live_.insert(next, {offset, bytes, last_use, memory_.advanced(memory_.emitter->index(offset))})->base;
}

Buffer Arena::allocate(Lane lane, const ir::Shape& shape, uint32_t last_use) {
  Buffer buffer = Buffer::dense({}, lane, shape);
  buffer.base = allocate(ir::element_count(shape) * buffer.element_bytes(), last_use);
  return buffer;
}

bool Arena::take_over(const Buffer& buffer, uint32_t position, uint32_t last_use) {
  auto span = std::ranges::find(live_, buffer.base, &Span::base);
  if (span == live_.end() || span->last_use != position) return false;
  span->last_use = last_use;
  return true;
}

void Arena::release_before(uint32_t position) {
  std::erase_if(live_, [&](const Span& span) { return span.last_use < position; });
}

}  // namespace tegula::cpu
