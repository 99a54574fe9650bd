#pragma once

#include "analysis/dependences.h"
#include "analysis/effects.h"
#include "gpu/assumptions.h"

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

/// The outermost loop around an op; null if there is none.
const ir::Op* outermost_loop(const ir::Function& function, const ir::Op& op);

/// Whether a block holds no loop.
bool is_innermost(const ir::Function& function, ir::BlockId block);

int most_dots_in_a_block(const ir::Function& function);

/// Whether an op is element-wise, or pure inline assembly, which is so but for its packs.
bool maps_elements(const ir::Op& op);

/// By value index: whether a value reaches an operand of a dot through element-wise and shape ops alone.
std::vector<bool> find_dot_feeders(const ir::Function& function);

}  // namespace tegula::gpu
