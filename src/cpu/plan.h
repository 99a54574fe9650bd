#pragma once

#include <cstdint>
#include <vector>

#include "cpu/costly_sides.h"

namespace tegula::cpu {

/// What a pointwise op adds to the cost of an element.
int own_cost(const ir::Function& function, const ir::Op& op);
/// The axis that vectors run along: the last that is longer than 1, else the last. -1 for a scalar.
int vector_axis(const ir::Shape& shape);
/// The order of so many axes in which two have changed places.
SmallVector<int32_t> swapping(size_t rank, int first, int second);
/// Whether an element of the op's result can be computed on its own.
bool is_pointwise(const ir::Op& op);
/// Whether an op only adds or drops axes of extent 1, or nothing at all.
bool keeps_order(const ir::Function& function, const ir::Op& op);

/// Decides which tiles must exist in memory, and for how long. Every other tile is computed inside the loops that use
/// it: either it is cheap, like most index arithmetic, or just one loop nest needs each of its elements once.
class Plan {
 public:
  /// What one loop nest should compute at most: some sixty loads or calls. LLVM allocates the registers of a longer
  /// body in quadratic time, and a processor cannot overlap its iterations.
  static constexpr int nest_budget = 4000;

  explicit Plan(const ir::Function& function);

  bool is_stored(ir::Value tile) const { return tiles_[tile.index].stored; }
  /// Whether a tile is a transpose that only a `dot` uses, which does the work as it packs the operand.
  bool is_turned_by_dot(ir::Value tile) const { return tiles_[tile.index].turned_by_dot; }
  const CostlySide* costly_side(const ir::Op& select) const { return costly_sides_.of(select); }
  uint32_t uses(ir::Value value) const { return uses_[value.index]; }
  /// Ops are numbered in the order in which they end.
  uint32_t position(const ir::Op& op) const { return ops_[op.id.index].position; }
  /// The position of the last op that reads a tile, itself or through tiles that are not stored.
  uint32_t last_use(ir::Value tile) const { return ops_[tiles_[tile.index].last.index].position; }
  /// The cost of the work on data that an op's loops do for one element.
  int nest_cost(const ir::Op& op) const { return ops_[op.id.index].nest_cost; }
  /// Whether `op` may write its result, element by element, over a stored tile.
  bool may_overwrite(const ir::Op& op, ir::Value tile) const;

 private:
  struct OpFacts {
    uint32_t position = 0;
    uint32_t writes_before = 0;
    int nest_cost = 0;
  };
  /// How a tile is needed. A tile that is not stored passes this on to its operands.
  struct Need {
    ir::OpId site;            ///< An op whose loops evaluate the tile.
    ir::OpId last;            ///< The last such op.
    int depth = 0;            ///< The most ops that lie between a site and the tile.
    bool repeated = false;    ///< There are several, or one may evaluate an element more than once.
    bool rearranged = false;  ///< An element is read while some other place of the same shape is being computed.
  };
  struct TileFacts : Need {
    int cost = 0;            ///< Of computing one element again.
    bool from_data = false;  ///< It reads memory at every place, not just a row or a column.
    bool stored = false;
    bool turned_by_dot = false;
  };

  void number(ir::BlockId block, uint32_t& position, uint32_t& writes);
  void find_turned_operands(const ir::Op& dot);
  void estimate(const ir::Op& op);
  void decide(ir::BlockId block);
  void decide(const ir::Op& op);
  bool may_be_index(const ir::Op& op) const;
  bool fits_in_site(const ir::Op& op) const;
  bool can_wait_for_site(const ir::Op& op) const;
  void add_need(ir::Value tile, const Need& need);

  const ir::Function& function_;
  std::vector<uint32_t> uses_;
  CostlySides costly_sides_;
  std::vector<OpFacts> ops_;
  std::vector<TileFacts> tiles_;
};

}  // namespace tegula::cpu
