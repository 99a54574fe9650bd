#pragma once

#include <array>

#include "gpu/memory/shared_layout.h"
#include "ir/launch_recipe.h"

/// How tiles are cut into the boxes that the copy engine moves with one instruction each.
namespace tegula::gpu {

inline constexpr int64_t tensor_map_bytes = 128;

/// Innermost first.
using BoxShape = std::array<uint32_t, 2>;

/// For a tile that is loaded into slabs along `axis`.
BoxShape loaded_box(const ir::Type& tile, int axis);

/// A `box_store`. Each warp puts boxes of its own elements in the buffer and sends them, so no warp waits for another.
struct StoredBoxes {
  BoxShape box{};
  /// The bits of an element's index that tell a warp's boxes apart. If the buffer is too small for all, it is used
  /// once per value of those in `round_mask`.
  uint32_t box_mask = 0;
  uint32_t round_mask = 0;
  Offsets offsets;
  int64_t bytes = 0;
};
StoredBoxes plan_stored_boxes(const ir::Function& function, const ir::Op& store);

/// `wished` if it gives each warp boxes of a useful size, and else a layout that does.
Layout layout_for_stored_boxes(const Layout& wished, const ir::Type& tile, int axis, Team team);

/// Completes the tensor maps of a function whose layouts have been assigned, and merges those that turn out equal.
void size_boxes(ir::Function& function, ir::LaunchRecipe& recipe);

}  // namespace tegula::gpu
