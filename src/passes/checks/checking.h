#pragma once

#include <vector>

#include "ir/rewriter.h"
#include "passes/checks/contract.h"

namespace tegula::passes {

/// The frame of the passes that insert checks: it knows the added parameters, and builds the code that reports.
class Checking : public ir::Rewriter {
 protected:
  /// The function's first `own_parameters` are the kernel's own. The others are added if it lacks them.
  Checking(const ir::Function& function, size_t own_parameters, std::vector<CheckSite>& sites);

  /// The parameters that make up a `CheckedStorage`.
  struct Storage {
    ir::Value begin, size, history, shift;
  };
  Storage storage_of(uint16_t parameter) const;
  ir::Value record() const { return target.block(ir::Function::body()).arguments[own_parameters]; }

  /// Returns its number, for an op's location.
  int64_t add_site(const ir::Op& op, CheckSite site);
  /// Reports the first element for which `fails` holds, with that element of two i64 values. Returns whether none did.
  ir::Value report(int64_t site, CheckRecord::Kind kind, ir::Value fails, ir::Value value, ir::Value other);
  /// Whether any program has reported a fault.
  ir::Value has_failed();

  /// An integer or a pointer as an i64.
  ir::Value widened(ir::Value value);
  /// A scalar in the shape of a tile.
  ir::Value spread(ir::Value scalar, ir::Value like) { return builder.splat(scalar, builder.type(like).shape); }
  ir::Value both(ir::Value lhs, ir::Value rhs) { return builder.apply(ir::Opcode::And, {lhs, rhs}); }
  ir::Value either(ir::Value lhs, ir::Value rhs) { return builder.apply(ir::Opcode::Or, {lhs, rhs}); }
  ir::Value differs(ir::Value value, int64_t number);
  /// Whether an op is part of a combiner, whose scalar code can have no effects.
  bool is_in_combiner(const ir::Op& op) const;

  const size_t own_parameters;

 private:
  /// In row-major order; the largest i32 if no element fails.
  ir::Value first_place(ir::Value fails);
  ir::Value element_at(ir::Value tile, ir::Value place);

  std::vector<CheckSite>& sites_;
};

}  // namespace tegula::passes
