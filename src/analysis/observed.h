#pragma once

#include <optional>
#include <vector>

#include "analysis/index_forms.h"

namespace tegula::analysis {

/// Follows the far rows of a tile to see whether they can affect anything. In a matmul, rows of A past M only make rows
/// of the accumulator past M, which the store masks off; so it does not matter what was loaded there.
class Observers {
 public:
  explicit Observers(IndexForms& forms);

  /// If the elements of `tile` at positions from `limit` on along `axis` are never observed, the premises of the masks
  /// that hide them. `limit` has scalar factors only, all defined before the tile.
  std::optional<Premises> prove_unobserved(ir::Value tile, int axis, const Polynomial& limit) const;

 private:
  struct Use {
    const ir::Op* op;
    uint32_t operand;
  };
  class Search;

  IndexForms& forms_;
  std::vector<std::vector<Use>> uses_;
};

}  // namespace tegula::analysis
