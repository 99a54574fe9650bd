#pragma once

#include "analysis/dependences.h"
#include "analysis/effects.h"
#include "gpu/guards/assumptions.h"

namespace tegula::gpu {

/// Decides whether a global access may leave its place in program order. A yes may add guards on storage.
class AccessOrder {
 public:
  AccessOrder(const ir::Function& function, Assumptions& assumptions)
      : function_(function),
        assumptions_(assumptions),
        dependences_(function),
        uses_(ir::count_uses(function)),
        follows_acquire_(analysis::find_ops_after_acquires(function)) {}

  /// Whether a load may happen as early as the start of `scope`, and in a loop's body, iterations early.
  bool may_load_early(const ir::Op& load, ir::BlockId scope);
  /// Whether a load may be repeated at any time while the program runs.
  bool may_load_again(const ir::Op& load);
  /// Whether a store may finish as late as the end of the program, unordered with the program's other stores. In a
  /// loop, that says nothing of the order between its own iterations.
  bool may_store_late(const ir::Op& store);

 private:
  bool is_independent(const ir::Op& access, const ir::Op& other);
  /// Whether the other op stores where the load has just read, in a loop that moves on from there.
  bool writes_back(const ir::Op& load, const ir::Op& other) const;

  const ir::Function& function_;
  Assumptions& assumptions_;
  analysis::Dependences dependences_;
  std::vector<uint32_t> uses_;
  std::vector<bool> follows_acquire_;
};

}  // namespace tegula::gpu
