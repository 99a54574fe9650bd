#pragma once

#include <vector>

#include "gpu/target.h"
#include "ir/function.h"

namespace tegula::gpu {

/// For thread IR: which bits of a thread's number each value may depend on, and whether programs share it.
class Spread {
 public:
  Spread(const ir::Function& function, int lanes);

  uint32_t thread_bits(ir::Value value) const { return values_[value.index].bits; }
  /// Whether all lanes of a warp agree on it.
  bool is_uniform(ir::Value value) const { return (thread_bits(value) & lane_bits_) == 0; }
  /// Whether it is the same in all programs.
  bool is_common(ir::Value value) const { return !is_own_[value.index]; }

 private:
  struct Known {
    uint32_t bits = 0;
    bool is_field = false;  ///< The value is those very bits, moved up by `shift`.
    int shift = 0;
  };

  void visit(ir::BlockId block);
  Known of(const ir::Op& op) const;
  bool is_own(const ir::Op& op) const;

  const ir::Function& function_;
  uint32_t lane_bits_;
  std::vector<Known> values_;
  std::vector<bool> is_own_;
};

}  // namespace tegula::gpu
