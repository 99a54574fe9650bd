#pragma once

#include <map>

#include "gpu/access_order.h"
#include "ir/rewriter.h"

namespace tegula::gpu {

/// The frame of a pass that starts a loop's loads in an earlier iteration.
class LookingAhead : public ir::Rewriter {
 public:
  LookingAhead(const ir::Function& function, Assumptions& assumptions)
      : Rewriter(function), order_(function, assumptions) {}

 protected:
  /// The values of one iteration, which may lie past the end: there its loads are masked off.
  struct Iteration {
    ir::BlockId body;
    ir::Value index;
    ir::Value is_real;
    std::map<ir::Value, ir::Value> values;
  };

  /// Whether a value can be computed for another iteration from the index alone.
  bool is_function_of_index(ir::Value value, ir::BlockId body);
  Iteration iteration_at(const ir::Op& loop, ir::Value index);
  ir::Value value_in(ir::Value value, Iteration& iteration);
  ir::Value mask_in(const ir::Op& load, Iteration& iteration);

 private:
  AccessOrder order_;
  std::map<ir::Value, bool> from_index_;
};

}  // namespace tegula::gpu
