#pragma once

#include <optional>
#include <vector>

#include "analysis/facts.h"
#include "cpu/buffer.h"
#include "cpu/lookahead.h"
#include "cpu/margins.h"
#include "cpu/plan.h"
#include "cpu/tails.h"

namespace tegula::cpu {

/// Where each value of a function is while its code is being built. A tile without a buffer is computed on demand.
class Frame {
  mutable std::optional<analysis::Facts> facts_;  ///< Found on demand, even while the rest is constructed.

 public:
  Frame(const ir::Function& function, Emitter& emitter, Reg arena_memory);

  const ir::Function& function;
  const Plan plan;
  const Tails tails;
  const Margins margins;
  Emitter& emitter;
  Arena arena;
  Lookahead lookahead;
  /// The block being lowered.
  ir::BlockId block = ir::Function::body();
  /// Of the op being lowered.
  uint32_t position = 0;
  /// A store of at least so many bytes should bypass the caches.
  Reg streaming_bytes;

  struct Fill {
    ir::Value tile;
    Buffer buffer;
  };
  /// Stored tiles of one shape whose loops are yet to be built. The next loop nest of that shape fills them on its way.
  std::vector<Fill> pending;
  /// Whether loops over this shape, with this bound, can fill the pending tiles.
  bool suits_pending(const ir::Shape& shape, RowBound bound) const {
    return pending.empty() || (pending[0].buffer.shape == shape && tails.bound(pending[0].tile) == bound);
  }

  const ir::Shape& shape(ir::Value value) const { return function.type(value).shape; }
  Lane lane(ir::Value value) const { return lane_of(function.type(value).element); }
  bool is_tile(ir::Value value) const { return function.type(value).is_tile(); }

  const analysis::ValueFacts& facts(ir::Value value) const;

  Reg& scalar(ir::Value value) { return scalars_[value.index]; }
  Buffer& buffer(ir::Value tile) { return buffers_[tile.index]; }
  /// The op to evaluate for a value; null if it is at hand.
  const ir::Op* recipe(ir::Value value) const;
  /// Where an op that only moves elements finds the one at `place` of its result.
  Place source_place(const ir::Op& op, const Place& place) const;

  /// Space for a tile until its last use.
  Buffer allocate(ir::Value tile) { return arena.allocate(lane(tile), shape(tile), plan.last_use(tile)); }

  /// What evaluating some tiles reads.
  struct Sources {
    SmallVector<const ir::Op*> loads;
    ir::Values stored;
    int cost = 0;  ///< Of all the ops on the way, for one element.
  };
  Sources sources(std::span<const ir::Value> tiles) const;

 private:
  /// How many neighbours share an address, as packed integers do.
  int64_t repeat_in_rows(const ir::Op& access) const;

  std::vector<Reg> scalars_;
  std::vector<Buffer> buffers_;
};

}  // namespace tegula::cpu
