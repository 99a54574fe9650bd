#pragma once

#include <span>

#include "gpu/target.h"
#include "ir/type.h"

/// Layouts are linear maps over GF(2) from (register, lane, warp) to the row-major index of an element.
///
/// Take a 4 x 64 tile, whose index has six column bits under two row bits, held by one warp:
///
///     registers [1, 2, 128]   lanes [4, 8, 16, 32, 64]
///
/// Register 5 (binary 101) of lane 3 holds element (1 ^ 128) ^ (4 ^ 8) = 141, which is row 2, column 13. Each thread
/// has four adjacent columns, so it can load them at once, and a sum along a row adds over registers 1 and 2 and then
/// shuffles over the lane bits 0 to 3. Every question about a tile is answered so, by looking at where bits went.
///
/// In a register layout each basis is one bit, or zero where lanes or warps hold copies.
namespace tegula::gpu {

using ir::Layout;
using ir::Shape;

/// The XOR of the bases that the bits of `number` select.
uint32_t apply_bases(const Layout::Bases& bases, uint32_t number);
/// The place of a basis in a list, or -1.
int find_basis(const Layout::Bases& bases, uint32_t basis);

/// How far the element index moves for one step along an axis.
uint32_t axis_stride(const Shape& shape, int axis);
/// The bits of the element index that hold an axis's coordinate.
uint32_t axis_mask(const Shape& shape, int axis);

inline int register_count(const Layout& layout) { return 1 << layout.registers.size(); }
/// The register that differs from register 0 by those bits of `index` that lie in registers.
int register_of(const Layout& layout, uint32_t index);
/// How many adjacent elements along an axis each thread holds.
int adjacent_elements(const Layout& layout, const Shape& shape, int axis);
/// The bits of a thread's number that tell copies of an element apart.
uint32_t copy_bits(const Layout& layout);
/// Lanes, then warps: the bases of a thread's number.
Layout::Bases thread_bases(const Layout& layout);

/// `vector` adjacent elements along `axis` per thread, then adjacent lanes: what coalesces a global access. A tile too
/// small to give every thread so many gets shorter vectors, down to `least_vector`.
Layout blocked_layout(const Shape& shape, int axis, int64_t vector, Team team, int64_t least_vector = 1);

/// Where warps split an axis, deals it out to them in short pieces rather than one long piece each.
Layout with_warps_interleaved(Layout layout, const Shape& shape, int axis);

/// The layout of a tile of shape `to` whose axis i is axis `axes[i]` of `from`, for the same threads. Serves the
/// operand of a broadcast, the result of a reduction and both sides of a transposition.
Layout project(const Layout& layout, const Shape& from, const Shape& to, std::span<const int32_t> axes);
/// An element's index in the projected tile.
uint32_t project(uint32_t index, const Shape& from, const Shape& to, std::span<const int32_t> axes);
/// The result of reducing along an axis.
Layout without_axis(const Layout& layout, const Shape& shape, int axis);
SmallVector<int32_t> axes_except(int rank, int axis);
SmallVector<int32_t> inverse_permutation(std::span<const int32_t> axes);

/// Whether both give each thread the same elements, so that converting only renames registers.
inline bool same_threads(const Layout& a, const Layout& b) { return a.lanes == b.lanes && a.warps == b.warps; }

}  // namespace tegula::gpu
