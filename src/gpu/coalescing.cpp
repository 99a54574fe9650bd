#include "gpu/coalescing.h"

#include <algorithm>

namespace tegula::gpu {
namespace {

constexpr int sector_bytes = 32;

int vector_in(const Coalescing& wanted, const Layout& layout, const Shape& shape) {
  return std::min(wanted.vector, adjacent_elements(layout, shape, wanted.axis));
}

/// The adjacent bytes that a warp touches at once, up to a sector. Back-to-back widest accesses count as one.
int run_bytes(const Coalescing& wanted, const Layout& layout, const Shape& shape) {
  int count = vector_in(wanted, layout, shape);
  bool is_widest = count * wanted.element_bytes == widest_access_bytes;
  for (; count < shape[wanted.axis]; count *= 2) {
    uint32_t basis = count * axis_stride(shape, wanted.axis);
    if (find_basis(layout.lanes, basis) < 0 && !(is_widest && find_basis(layout.registers, basis) >= 0)) break;
  }
  return std::min(count * wanted.element_bytes, sector_bytes);
}

}  // namespace

Coalescing coalescing_of(const ir::Function& function, const analysis::Facts& facts, const ir::Op& access) {
  ir::Value pointer = access.operands[0];
  const Shape& shape = function.type(pointer).shape;
  Coalescing best{.axis = static_cast<int>(shape.size()) - 1,
                  .element_bytes = byte_width(function.type(access.operands[2]).element)};
  while (best.axis > 0 && shape[best.axis] == 1) --best.axis;
  bool is_atomic = access.code == ir::Opcode::Atomic || access.code == ir::Opcode::CompareExchange;
  for (int axis = best.axis; axis >= 0; --axis) {
    if (shape[axis] == 1) continue;
    int64_t width = analysis::access_width(facts, function, pointer, access.operands[1], best.element_bytes, axis);
    int vector = static_cast<int>(std::min<int64_t>({width, widest_access_bytes / best.element_bytes, shape[axis]}));
    bool is_adjacent = vector > 1 || facts.of(pointer).axes[axis].step == best.element_bytes;
    if (is_atomic) vector = 1;
    if (is_adjacent && (!best.is_adjacent || vector > best.vector)) best = {axis, true, vector, best.element_bytes};
  }
  return best;
}

bool coalesces_well(const Coalescing& wanted, const Layout& layout, const Shape& shape, Team team) {
  bool is_small = register_count(layout) <= 2 || find_basis(layout.lanes, 0) >= 0;
  if (!wanted.is_adjacent || is_small) return true;
  Layout ideal = blocked_layout(shape, wanted.axis, wanted.vector, team);
  return 2 * vector_in(wanted, layout, shape) >= vector_in(wanted, ideal, shape) &&
         run_bytes(wanted, layout, shape) >= run_bytes(wanted, ideal, shape);
}

}  // namespace tegula::gpu
