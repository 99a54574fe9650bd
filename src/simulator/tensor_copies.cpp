#include "simulator/tensor_copies.h"

#include <algorithm>
#include <cstring>

#include "support/bits.h"

namespace tegula::simulator {
namespace {

constexpr uint32_t chunk_bytes = History::chunk_bytes;

/// The box that one lane asks for.
class Box {
 public:
  Box(const Warp& warp, int lane, std::span<const ir::TensorMap> maps, size_t first_coordinate)
      : map_(find_map(warp, warp.in(2)[lane], maps)), shared_(warp.shared_address(0, lane)) {
    size_t rank = warp.step->in.size() - first_coordinate;
    if (rank != map_.rank) warp.fault(rank, " coordinates for a tensor map of rank ", map_.rank);
    for (size_t axis = 0; axis < rank; ++axis) corner_[axis] = sign_extend(warp.in(first_coordinate + axis)[lane], 32);
    for (size_t axis = 1; axis < rank; ++axis) rows_ *= map_.box[axis];
    if (shared_ % 128 != 0) warp.fault("misaligned shared access: a box must lie at a multiple of 128 bytes");
    if (corner_[0] * map_.element_bytes % chunk_bytes != 0)
      warp.fault("misaligned global access: the innermost coordinate, ", corner_[0], ", is no multiple of 16 bytes");
    if (map_.swizzle_bytes != 0 && row_bytes() != map_.swizzle_bytes)
      warp.report(ErrorKind::Unsupported, "a box narrower than its swizzle is not simulated");
  }

  uint32_t bytes() const { return rows_ * row_bytes(); }
  bool has_negative_corner() const { return std::ranges::min(corner_) < 0; }

  /// Calls `visit(shared, global, valid)` for each chunk, of which `valid` bytes lie within the tensor's extents.
  template <typename Visit>
  void for_chunks(const Visit& visit) const {
    auto tensor_row_bytes = static_cast<int64_t>(map_.extents[0] * map_.element_bytes);
    for (uint32_t row = 0; row < rows_; ++row) {
      uint64_t global = map_.address;  // Wraps, as the hardware's sum does.
      bool inside = true;
      for (uint32_t axis = 1, rest = row; axis < map_.rank; rest /= map_.box[axis++]) {
        uint64_t coordinate = corner_[axis] + rest % map_.box[axis];
        inside &= coordinate < map_.extents[axis];
        global += coordinate * map_.strides[axis - 1];
      }
      for (uint32_t byte = 0; byte < row_bytes(); byte += chunk_bytes) {
        int64_t column = corner_[0] * map_.element_bytes + byte;
        int64_t valid = inside && column >= 0 ? std::clamp<int64_t>(tensor_row_bytes - column, 0, chunk_bytes) : 0;
        visit(swizzled(shared_ + row * row_bytes() + byte, map_.swizzle_bytes), global + column, valid);
      }
    }
  }

 private:
  static const ir::TensorMap& find_map(const Warp& warp, uint64_t address, std::span<const ir::TensorMap> maps) {
    for (const ir::TensorMap& map : maps)
      if (reinterpret_cast<uint64_t>(&map) == address) return map;
    warp.fault("the map is not a tensor map parameter");
  }
  uint32_t row_bytes() const { return map_.box[0] * map_.element_bytes; }

  const ir::TensorMap& map_;
  uint32_t shared_;
  std::array<int64_t, ir::max_tensor_rank> corner_{};
  uint32_t rows_ = 1;
};

}  // namespace

void check_tensor_map(const ir::TensorMap& map, std::string_view name) {
  auto need = [&](bool holds, std::string_view what, uint64_t number, std::string_view rule) {
    if (!holds)
      fail(ErrorKind::Fault, "tensor map ", name, " cannot be encoded: ", what, " is ", number, ", not ", rule);
  };
  uint32_t swizzle = map.swizzle_bytes;
  uint32_t row_bytes = map.box[0] * map.element_bytes;
  need(map.rank >= 1 && map.rank <= ir::max_tensor_rank, "the rank", map.rank, "1 to 5");
  need(is_power_of_two(map.element_bytes) && map.element_bytes <= 8, "the element size", map.element_bytes,
       "1, 2, 4 or 8");
  need(swizzle == 0 || swizzle == 32 || swizzle == 64 || swizzle == 128, "the swizzle", swizzle, "0, 32, 64 or 128");
  need(map.address != 0 && map.address % chunk_bytes == 0, "the address", map.address, "a positive multiple of 16");
  for (int axis = 0; axis < map.rank; ++axis) {
    need(map.extents[axis] >= 1 && map.extents[axis] <= uint64_t{1} << 32, "an extent", map.extents[axis], "1 to 2^32");
    need(map.box[axis] >= 1 && map.box[axis] <= 256, "a side of the box", map.box[axis], "1 to 256");
    uint64_t stride = axis == 0 ? 0 : map.strides[axis - 1];
    need(stride % chunk_bytes == 0 && stride >> 40 == 0, "a stride", stride, "a multiple of 16 below 2^40");
  }
  need(row_bytes % chunk_bytes == 0, "the box's width in bytes", row_bytes, "a multiple of 16");
  need(swizzle == 0 || row_bytes <= swizzle, "the box's width in bytes", row_bytes, "within the swizzle's");
}

void load_tensor(Warp& warp, std::span<const ir::TensorMap> maps, Memory& memory, Mbarriers& barriers) {
  for_lanes(warp.where(1), [&](int lane) {
    Box box(warp, lane, maps, 4);
    bool is_multicast = warp.op().get<bool>(ir::Attr::Multicast);
    for (int rank = 0; rank < warp.function->cluster; ++rank) {
      if (rank != warp.rank && !is_multicast) continue;
      Access write = barriers.start_load(warp, lane, Memory::in_block(warp.in(3)[lane], rank), box.bytes());
      Access read = write;
      read.use = Use::Read;
      box.for_chunks([&](uint32_t shared, uint64_t global, uint32_t valid) {
        uint8_t data[chunk_bytes] = {};
        if (valid != 0) std::memcpy(data, memory.read_global(warp, read, global, chunk_bytes, valid), valid);
        memory.write_shared(warp, write, Memory::in_block(shared, rank), chunk_bytes, data);
      });
    }
  });
}

void store_tensor(Warp& warp, std::span<const ir::TensorMap> maps, Memory& memory) {
  for_lanes(warp.where(1), [&](int lane) {
    Box box(warp, lane, maps, 3);
    if (box.has_negative_corner()) warp.fault("a tensor store may have no negative coordinate");
    warp.storing |= only(lane);
    warp.last_store = warp.clock.now(Stream::TensorStore);
    Access read = access_by(warp, only(lane), Use::Read, Stream::TensorStore);
    Access write = access_by(warp, only(lane), Use::Write, Stream::TensorStore);
    box.for_chunks([&](uint32_t shared, uint64_t global, uint32_t valid) {
      const uint8_t* data = memory.read_shared(warp, read, shared, chunk_bytes);
      // The hardware writes a whole chunk even if the tensor's row ends within it.
      if (valid != 0) memory.write_global(warp, write, global, chunk_bytes, data);
    });
  });
}

}  // namespace tegula::simulator
