#pragma once

#include <vector>

#include "cpu/frame.h"

namespace tegula::cpu {

/// The small tiles that a loop carries in registers. Only its own update reads such a variable, and only the next
/// iteration reads that update, so its buffer may be stale until the loop ends.
class Accumulators {
 public:
  /// The variables must have their buffers.
  Accumulators(Frame& frame, const ir::Op& loop, std::span<const ir::Value> variables,
               std::span<const ir::Value> updates);

  /// What the loop must carry for all of them, end to end.
  Regs state() const;
  void assign(std::span<const Reg> state);
  void write_buffers() const;

  bool is_update(ir::Value tile) const;
  /// Builds an update. Nothing may be pending.
  void update(ir::Value tile);

 private:
  struct Held {
    ir::Value variable, update;
    int lanes;
    std::vector<Place> places;  ///< Of each vector, row after row.
    Regs state;  ///< The vectors, and last of all whether they hold the value, which is otherwise in the buffer.
  };
  Regs read_buffer(const Held& held) const;
  void write_buffer(const Held& held) const;

  Frame& frame_;
  std::vector<Held> held_;
};

}  // namespace tegula::cpu
