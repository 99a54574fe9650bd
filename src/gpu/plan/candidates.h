#pragma once

#include <vector>

#include "gpu/plan/plan.h"
#include "gpu/target.h"
#include "ir/function.h"
#include "ir/options.h"

namespace tegula::gpu {

/// The plans that a kernel could have. This asks what is right and what can make a difference, never what is fast.
class Candidates {
 public:
  /// For optimised tile IR.
  Candidates(const ir::Function& function, const Target& target, const ir::Options& options);

  /// Follows the kernel's options, as Triton would.
  const Plan& plain() const { return plain_; }
  /// In ascending order, what one knob may be while the others stay.
  std::vector<int> settings(const Plan& plan, Plan::Knob knob) const;
  /// With each knob as near to where it is as it can be.
  Plan fitted(Plan plan) const;
  int most_warps() const { return warps_.back(); }
  /// Whether programs may wait for each other, so that no fewer may run at once than under the plain plan.
  bool must_stay_resident() const { return must_stay_resident_; }

 private:
  bool has_async_dots(const Plan& plan) const;

  const ir::Function& function_;
  const Target& target_;
  Plan plain_;
  std::vector<int> warps_;
  std::vector<int> warps_with_producer_;
  bool must_stay_resident_ = false;
  bool is_fixed_ = false;
  bool loads_in_loop_ = false;
  bool loads_operands_in_loop_ = false;
  bool may_be_persistent_ = false;
  int64_t most_stages_ = 1;
  int64_t most_batch_ = 1;
  int64_t most_stack_ = INT32_MAX;
};

}  // namespace tegula::gpu
