#pragma once

#include <unordered_map>
#include <vector>

#include "cpu/frame.h"
#include "cpu/runs.h"

namespace tegula::cpu {

/// One step of a loop nest. It computes a vector of any tile on demand, from buffers, memory and scalars, and
/// remembers what it has computed. That is all there is to fusion.
class Cursor {
 public:
  /// `active` marks the lanes that lie inside the tile, if not all do. `run` is the run that holds this step, if any.
  Cursor(Frame& frame, ir::Shape shape, Place place, int lanes, Reg active = {}, const Run* run = nullptr);

  const Place& place() const { return place_; }
  int lanes() const { return lanes_; }
  Reg active() const { return active_; }
  /// Promises that the step starts at a multiple of its lanes.
  void assume_aligned() { is_aligned_ = true; }
  /// Supplies the vector here of a tile with the nest's shape.
  void define(ir::Value tile, Reg vector) { known_[tile.index].emplace_back(place_, vector); }

  /// The vector here of a tile with the nest's shape, give or take axes of extent 1.
  Reg at(ir::Value value);
  Regs at(std::span<const ir::Value> values);
  /// The vector of a tile at some other place.
  Reg at(ir::Value value, const Place& place) { return evaluate(value, place).splat(lanes_); }
  /// Applies a pointwise op. May give a scalar, if all lanes are alike.
  Reg evaluate(const ir::Op& op, const Place& place);
  void write(const Buffer& buffer, Reg value) const { buffer.write(place_, value, active_); }
  /// This step's part of a `store`. Within a run, the caller has tested a mask that the run knows.
  void store(const ir::Op& op);

 private:
  /// Absent if it has not been computed yet.
  Reg known(ir::Value tile, const Place& place);
  Reg evaluate(ir::Value value, const Place& place);
  /// Makes the side's results known. They are zero if no lane takes them.
  void evaluate_if_taken(const CostlySide& side, const ir::Op& select, const Place& place);
  Reg load(const ir::Op& op, const Place& place);
  /// Absent unless the tile has a `NibbleTable`.
  Reg looked_up(ir::Value tile, const Place& place);
  /// The scalar that a tile is here, if it is the mask of an access in the run; else absent.
  Reg mask_in_run(ir::Value value, const Place& place) const;
  /// The active lanes that an access's mask selects; absent if that is all of them.
  Reg mask_of(const ir::Op& access, const Place& place);
  Reg address_in_run(const ir::Op& op) const;

  Frame& frame_;
  ir::Shape shape_;
  Place place_;
  int lanes_;
  Reg active_;
  const Run* run_;
  bool is_aligned_ = false;
  std::unordered_map<uint32_t, std::vector<std::pair<Place, Reg>>> known_;
};

}  // namespace tegula::cpu
