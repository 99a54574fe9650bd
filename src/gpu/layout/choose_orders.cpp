#include "gpu/layout/passes.h"

#include <algorithm>
#include <functional>

#include "analysis/combiners.h"
#include "gpu/layout/layout_choice.h"
#include "support/bits.h"

namespace tegula::gpu {
namespace {

using namespace ir;

/// The most that an argument can have short of the class of 16.
constexpr int32_t finest_divisibility = 8;

/// The bits of the axis that some bases hold, in their order.
SmallVector<int32_t> bits_in(const Layout::Bases& bases, const Shape& shape, int axis) {
  SmallVector<int32_t> bits;
  for (uint32_t basis : bases)
    if (basis & axis_mask(shape, axis)) bits.push_back(log2_of(basis / axis_stride(shape, axis)));
  return bits;
}

/// Registers, lanes, then warps, as the wide layout has them. The bits of its vectors lie in the first lanes of the
/// narrow one, where they cost a shuffle for each value that is left, so they are the last of the registers.
FoldOrder order_for(const Layout& narrow, const Layout& wide, const Shape& shape, int axis, bool may_rotate) {
  SmallVector<int32_t> in_registers = bits_in(wide.registers, shape, axis);
  SmallVector<int32_t> in_narrow_registers = bits_in(narrow.registers, shape, axis);
  auto stays_within = [&](int32_t bit) {
    return std::ranges::count(in_registers, bit) != 0 && std::ranges::count(in_narrow_registers, bit) != 0;
  };
  FoldOrder order{in_registers};
  std::ranges::stable_partition(order.bits, stays_within);
  order.bits.append(bits_in(wide.lanes, shape, axis));
  // With fewer warps, the highest of their bits lie in registers. Across two layouts, falling would cost a barrier.
  SmallVector<int32_t> in_warps = bits_in(wide.warps, shape, axis);
  if (in_warps == bits_in(narrow.warps, shape, axis)) std::ranges::sort(in_warps, std::greater{});
  order.bits.append(in_warps);
  if (may_rotate) order.bits = falling_bits(shape[axis]);
  order.within_threads = std::ranges::find_if_not(order.bits, stays_within) - order.bits.begin();
  return order;
}

}  // namespace

Function number_reductions(Function function) {
  int64_t count = 0;
  function.walk([&](const Op& op) {
    if (op.code == Opcode::Reduce && !analysis::is_exact(function, op))
      function.op(op.id).attributes.set({Attr::Id, ++count});
  });
  return function;
}

FoldOrders choose_orders(const Function& function, const Target& target, Team team, bool may_rotate) {
  Function aligned = function;
  for (Parameter& parameter : aligned.parameters)
    parameter.divisibility = std::max(parameter.divisibility, finest_divisibility);
  LayoutChoice narrow(function, target, team);
  LayoutChoice wide(aligned, target, team);
  FoldOrders orders;
  function.walk([&](const Op& op) {
    if (op.code != Opcode::Reduce || !op.get(Attr::Id)) return;
    orders[op.get(Attr::Id)] = order_for(narrow.working_layout(op), wide.working_layout(aligned.op(op.id)),
                                         function.type(op.operands[0]).shape, op.get<int>(Attr::Axis), may_rotate);
  });
  return orders;
}

SmallVector<int32_t> falling_bits(int32_t extent) {
  SmallVector<int32_t> bits;
  for (int32_t bit = log2_of(next_power_of_two(extent)); bit-- > 0;) bits.push_back(bit);
  return bits;
}

}  // namespace tegula::gpu
