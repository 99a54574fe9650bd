#include "gpu/tma/box_shapes.h"

#include <algorithm>
#include <bit>
#include <map>
#include <tuple>
#include <utility>

#include "gpu/layout/coalescing.h"

namespace tegula::gpu {
namespace {

using namespace ir;

constexpr int widest_box_bytes = 128;
constexpr int longest_box_side = 256;
/// Narrower rows would write parts of sectors.
constexpr int narrowest_stored_bytes = 32;
/// Keeps the boxes of a lone warp small enough to take turns in a buffer.
constexpr uint32_t most_stored_rows = 32;

uint32_t union_of(const Layout::Bases& bases) {
  uint32_t all = 0;
  for (uint32_t basis : bases) all |= basis;
  return all;
}

/// The bits of an element's index that vary within a box.
uint32_t bits_within(BoxShape box, const Shape& shape, int axis) {
  return (box[0] - 1) * axis_stride(shape, axis) | (box[1] - 1) * axis_stride(shape, 1 - axis);
}

auto fields(const TensorMapRecipe& map) {
  return std::tuple(map.address, map.extents, map.strides, map.box, map.rank, map.element_bytes, map.swizzle_bytes);
}

}  // namespace

BoxShape loaded_box(const Type& tile, int axis) {
  return {static_cast<uint32_t>(std::min(tile.shape[axis], widest_box_bytes / stored_bytes(tile))),
          static_cast<uint32_t>(std::min(tile.shape[1 - axis], longest_box_side))};
}

StoredBoxes plan_stored_boxes(const Function& function, const Op& store) {
  const Type& tile = function.type(store.operands[0]);
  const Layout& layout = function.layout_of(tile);
  int axis = store.get<int>(Attr::Axis);
  uint32_t by_warp = union_of(layout.warps);
  StoredBoxes plan{.box = loaded_box(tile, axis), .bytes = tile_bytes(tile)};
  auto& [columns, rows] = plan.box;
  rows = std::min(rows, most_stored_rows);
  while (bits_within({columns, 1}, tile.shape, axis) & by_warp) columns /= 2;
  while (bits_within({1, rows}, tile.shape, axis) & by_warp) rows /= 2;
  uint32_t within = bits_within(plan.box, tile.shape, axis);
  plan.box_mask = (tile.elements() - 1) & ~within & ~by_warp;

  uint32_t spare = plan.box_mask & union_of(layout.registers);
  for (; spare != 0 && plan.bytes > store.get(Attr::Bytes); plan.bytes /= 2) {
    plan.round_mask |= std::bit_floor(spare);
    spare &= ~plan.round_mask;
  }

  Shape box_shape = tile.shape;
  box_shape[axis] = static_cast<int32_t>(columns);
  box_shape[1 - axis] = static_cast<int32_t>(rows);
  Function scratch;
  Offsets in_box = scratch.layout_of(slab_type(scratch, Type(tile.element, box_shape), axis)).registers;
  uint32_t next_box = columns * rows;
  for (uint32_t bit = 1; bit < tile.elements(); bit *= 2) {
    if (bit & within) {
      plan.offsets.push_back(in_box[std::popcount(within & (bit - 1))]);
    } else {
      plan.offsets.push_back(bit & plan.round_mask ? 0 : std::exchange(next_box, 2 * next_box));
    }
  }
  return plan;
}

Layout layout_for_stored_boxes(const Layout& wished, const Type& tile, int axis, Team team) {
  uint32_t columns = std::min(tile.shape[axis], narrowest_stored_bytes / stored_bytes(tile));
  uint32_t least = bits_within({columns, swizzled_rows}, tile.shape, axis);
  if ((union_of(wished.warps) & least) == 0) return wished;
  Layout layout = blocked_layout(tile.shape, axis, widest_access_bytes / stored_bytes(tile), {team.lanes, 1});
  for (size_t i = layout.registers.size(); i-- > 0 && layout.warps.size() < wished.warps.size();) {
    if (layout.registers[i] & least) continue;
    layout.warps.push_back(layout.registers[i]);
    layout.registers.erase_at(i);
  }
  layout.warps.resize(wished.warps.size(), 0);
  return layout;
}

void size_boxes(Function& function, LaunchRecipe& recipe) {
  std::vector<TensorMapRecipe> maps;
  std::map<int64_t, size_t> remade;  // Each keeps a map to itself, since the kernel's copies come to differ.
  function.walk([&](const Op& op) {
    if (op.code == Opcode::RemakeMaps) {
      SmallVector<int32_t> ids = op.attributes.list(Attr::Id);
      for (int32_t& id : ids) {
        auto [found, is_new] = remade.emplace(id, maps.size());
        if (is_new) maps.emplace_back();
        id = static_cast<int32_t>(found->second);
      }
      function.op(op.id).attributes = Attributes().set_list(Attr::Id, ids);
    }
    if (op.code != Opcode::CopyBox && op.code != Opcode::BoxStore) return;
    const Type& tile = function.type(op.operands[0]);
    TensorMapRecipe map = recipe.tensor_maps[op.get(Attr::Id)];
    map.box.fill(1);
    std::ranges::copy(
        op.code == Opcode::CopyBox ? loaded_box(tile, op.get<int>(Attr::Axis)) : plan_stored_boxes(function, op).box,
        map.box.begin());
    uint32_t row_bytes = map.box[0] * stored_bytes(tile);
    map.swizzle_bytes = row_bytes > 16 && map.box[1] >= swizzled_rows ? row_bytes : 0;
    auto own = remade.find(op.get(Attr::Id));
    size_t id = own != remade.end() ? own->second : std::ranges::find(maps, fields(map), fields) - maps.begin();
    maps.resize(std::max(maps.size(), id + 1));
    maps[id] = map;
    function.op(op.id).attributes.set({Attr::Id, id});
  });
  recipe.tensor_maps = std::move(maps);
}

}  // namespace tegula::gpu
