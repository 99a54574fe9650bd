#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "gpu/retile/passes.h"
#include "support/small_vector.h"

/// Splitting and joining both change the extent of one axis of a result, and so of the tiles that it is computed from.
/// A value may serve along several of its axes, as an `arange` does for rows and for columns. So this works backwards
/// from the writes, and a value gets a copy for each *form* in which it is wanted.
namespace tegula::gpu {

/// The axis that is resized.
using Form = int;
inline constexpr Form whole = -1;

inline bool is_control(const ir::Op& op) {
  return op.code == ir::Opcode::If || info(op.code).rule == ir::TypeRule::Loop;
}

/// The operand's axis that is the outermost of the same runs of elements, if there is one.
std::optional<Form> before_reshape(const ir::Function& function, const ir::Op& reshape, Form form);

/// The stores and atomics. There is at least one, or this throws an `Obstacle`.
std::vector<const ir::Op*> writes_of(const ir::Function& function);

/// The forms in which some writes want each value.
class AxisForms {
 public:
  /// For a form of an op's result that is made in another way than from the operands: what this takes whole.
  using Shortcut = std::function<std::optional<ir::Values>(ir::Value, Form)>;

  /// Each resized extent must be a multiple of `divisor`.
  AxisForms(const ir::Function& function, int divisor, Shortcut shortcut = nullptr);

  /// Adds an op that is there for its effect. Throws an `Obstacle` if something is combined along that axis on the way
  /// to it.
  void add_effect(const ir::Op& op, Form form);

  SmallVector<Form> of(ir::Value value) const;
  /// Those in which an op is computed. A loop or a branch that matters is there once, for all its results.
  SmallVector<Form> of(const ir::Op& op) const;
  Form of_operand(const ir::Op& op, size_t operand, Form form) const;

  /// The elements of all the loads, dots and reductions that are wanted, with the resized ones divided by the divisor.
  int64_t work() const;

 private:
  void want(ir::Value value, Form form);
  void want_control(ir::BlockId block);
  void follow(ir::Value value, Form form);
  void follow_carried(const ir::Op& owner, size_t place, Form form);
  void follow_operands(const ir::Op& op, Form form);

  const ir::Function* function_;
  int divisor_;
  Shortcut shortcut_;
  std::vector<uint32_t> of_values_;  ///< Bit `form + 1` of each.
  std::vector<uint32_t> of_ops_;
  std::vector<std::pair<ir::Value, Form>> open_;
};

}  // namespace tegula::gpu
