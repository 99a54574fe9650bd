#pragma once

#include <map>
#include <optional>
#include <vector>

#include "gpu/layout/coalescing.h"
#include "ir/function.h"

namespace tegula::gpu {

/// The decisions behind `assign_layouts`. Tiles that element-wise ops and control flow tie together form a family,
/// which has one layout.
class LayoutChoice {
 public:
  LayoutChoice(const ir::Function& function, const Target& target, Team team);

  /// Whether a value is a tile in registers.
  bool has_layout(ir::Value value) const;
  /// Whether it is rebuilt on demand, and so has no home.
  bool is_recomputed(ir::Value value) const { return recomputed_[value.index]; }
  const Layout& home(ir::Value value) const { return *layouts_[family(value)]; }

  /// The layout in which an op can give results that are wanted in another. Only packs of inline assembly restrict it.
  static Layout nearest_layout(const ir::Op& op, const Layout& wanted);
  /// The same for an op that is recomputed. Lanes that would hold copies share out a slow one.
  Layout rebuilding_layout(const ir::Op& op, const Layout& wanted) const;
  /// The layout in which an op that is not recomputed does its work: that of its results, or for a reduction and for
  /// an op without results, of its operands.
  Layout working_layout(const ir::Op& op) const;
  /// The layout in which an op that works in `working` needs an operand.
  Layout operand_layout(const ir::Op& op, size_t operand, const Layout& working) const;
  /// The layout in which a reduction leaves its results.
  Layout reduced_layout(const ir::Op& reduce, const Layout& working) const;

 private:
  Team team_in(ir::BlockId block) const;
  uint32_t family(ir::Value value) const;
  void unite(std::span<const ir::Value> values);
  void find_families(const ir::Op& op);
  void count_broadcasts();

  /// Settles a family that has no layout yet; a recomputed value hands the wish to its operands.
  void wish(ir::Value value, const Layout& layout);
  /// A reduction of recomputed tiles has no layout to follow but that in which its result is spread out again, as in
  /// each step of a sorting network's indices.
  void wish_of_reduction(const ir::Op& broadcast, const Layout& layout);
  void spread();
  void seed_dots();
  /// Larger tiles first, so that those broadcast into them follow. Of one size, accesses come first.
  void seed_by_size();

  ir::Value first_with_home(const ir::Op& op) const;
  Layout home_or_default(ir::Value value) const;
  /// Whether a loop carries the value's family, and no loop loads or stores it.
  bool is_state(ir::Value value) const;
  uint32_t find_first_in_memory(const ir::Op& op) const;
  std::optional<int> natural_axis(ir::Value value) const;
  /// Shorter than the access could take, if its data also moves as a wider type: a whole vector's elements would then
  /// take a thread several accesses, each to a part of every sector.
  int vector_beside_wider_elements(const ir::Op& access, const Coalescing& wanted) const;
  /// Whether it is reduced or scanned, but never along this axis.
  bool is_folded_across(ir::Value data, int axis) const;
  Layout access_layout(const ir::Op& access) const;

  const ir::Function& function_;
  const Target& target_;
  Team team_;
  ir::BlockId producer_;
  analysis::Facts facts_;
  std::vector<bool> recomputed_;
  std::vector<bool> wished_;
  /// By family: how often a member is spread over a larger tile.
  std::vector<int> broadcasts_;
  /// For what is computed from a tile in shared memory, the bit of the index whose elements lie side by side there.
  std::vector<uint32_t> first_in_memory_;
  /// By op: the reductions that `defer_extremes` may cut in two.
  std::vector<bool> is_deferred_;
  mutable std::vector<uint32_t> parents_;
  std::vector<std::optional<Layout>> layouts_;
  /// By family: the ops that compute or use a member.
  std::vector<std::vector<const ir::Op*>> ops_;
  std::vector<uint32_t> unspread_;
  std::map<ir::OpId, Layout> wished_of_reductions_;
  bool whole_rows_ = false;
  bool has_scans_ = false;
};

}  // namespace tegula::gpu
