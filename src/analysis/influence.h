#pragma once

#include <vector>

#include "ir/function.h"

namespace tegula::analysis {

/// The values that are computed from some given ones, through operands, carried values, what regions yield and the
/// choice of a branch. Memory does not count.
class Influence {
 public:
  Influence(const ir::Function& function, std::span<const ir::Value> sources);

  bool reaches(ir::Value value) const { return reached_[value.index]; }

 private:
  std::vector<bool> reached_;
};

}  // namespace tegula::analysis
