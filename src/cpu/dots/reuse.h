#pragma once

#include <optional>
#include <vector>

#include "cpu/frame.h"

namespace tegula::cpu {

/// Lets programs share the packed operands of `dot`s through their thread's `OperandCache`.
///
/// An operand is a function of memory and of some scalars, which are its key. What other programs write, a program
/// that does not communicate has no right to see. So only its own writes matter, and those are checked as it runs.
class Reuse {
 public:
  /// `cache` is the address of the thread's cache, and may be null at run time.
  Reuse(Frame& frame, Reg cache);

  /// The address of a tile in packed form. `pack` builds the code that puts it at an address, which is `scratch` or
  /// a slot of as many bytes. The result stays good while this code runs `held - 1` more times.
  Reg packed(ir::Value tile, Reg scratch, int64_t bytes, int held, const std::function<void(Reg)>& pack);
  /// To be called for each store and atomic.
  void before_write(const ir::Op& access);
  int sites() const { return sites_; }

 private:
  std::optional<ir::Values> key_of(ir::Value tile) const;

  Frame& frame_;
  Reg cache_;
  bool is_possible_;
  std::vector<bool> is_same_in_all_programs_;  ///< By value; for scalars.
  std::vector<bool> may_precede_dot_;          ///< By op; for writes.
  bool checks_writes_ = false;
  int sites_ = 0;
};

}  // namespace tegula::cpu
