#pragma once

#include <vector>

#include "gpu/layout.h"
#include "ir/function.h"

/// Which ops pass values between threads through shared memory, and how much of it they need. The allocator, the
/// barrier pass and the lowering all ask here, so that they agree.
namespace tegula::gpu {

/// A value's layout; every thread holds a copy of a scalar.
Layout layout_of(const ir::Function& function, ir::Value value, Team team);

/// Whether a `convert_layout` leaves each element in its thread, and so needs no scratch.
inline bool renames_registers(const ir::Function& function, const ir::Op& convert) {
  return same_threads(function.layout_of(function.type(convert.operands[0])),
                      function.layout_of(function.type(convert.result())));
}

/// One step of a reduction or a scan: the bits of the axis that lie side by side in one kind of place.
struct AxisStep {
  enum class Place : uint8_t { Registers, Lanes, Warps };
  Place place = Place::Registers;
  /// Bits of the register's or the thread's number, from the axis's low end.
  SmallVector<int, 8> bits;
  /// What the steps before have folded: one register stands for those bits, and those threads hold copies.
  uint32_t folded_registers = 0;
  uint32_t copies = 0;
  /// Between warps: the elements of scratch per operand.
  int64_t scratch_elements = 0;

  uint32_t mask() const;
};

/// A scan takes its steps in the order of the axis. A reduction takes registers first, then lanes, then warps.
std::vector<AxisStep> axis_steps(const ir::Function& function, const ir::Op& op, Team team);
/// The bytes that one operand takes in a step's scratch.
int64_t step_bytes(const AxisStep& step, ir::Scalar element);

/// An op with scratch writes it, waits at a barrier and reads it.
int64_t scratch_bytes(const ir::Function& function, const ir::Op& op, std::span<const uint32_t> uses, Team team);

}  // namespace tegula::gpu
