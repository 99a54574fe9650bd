#pragma once

#include <unordered_map>
#include <vector>

#include "ir/function.h"

namespace tegula::cpu {

/// A long computation that only one side of some selects on one condition needs, as a sine needs one for huge angles.
/// A vector skips it unless one of its lanes takes that side.
struct CostlySide {
  int operand;         ///< Of the selects.
  ir::Values results;  ///< That operand of each.
  ir::Values inputs;   ///< The tiles that every one of them is computed from.
};

class CostlySides {
 public:
  CostlySides(const ir::Function& function, const std::vector<uint32_t>& uses);

  /// Null if the select has none.
  const CostlySide* of(const ir::Op& select) const;
  /// Whether a tile is part of one, and so must not be stored.
  bool includes(ir::Value tile) const { return is_included_[tile.index]; }

 private:
  bool add(std::span<const ir::Op* const> selects, int operand, const std::vector<uint32_t>& uses);

  const ir::Function& function_;
  std::unordered_map<uint32_t, CostlySide> by_select_;
  std::vector<bool> is_included_;
};

}  // namespace tegula::cpu
