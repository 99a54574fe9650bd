#pragma once

#include <vector>

#include "cpu/plan.h"

namespace tegula::cpu {

/// The mask `start + i < limit` along a row, of two scalars. There may be no start. The default one bounds nothing.
struct RowBound {
  ir::Value start, limit;

  explicit operator bool() const { return static_cast<bool>(limit); }
  friend bool operator==(const RowBound&, const RowBound&) = default;
};

/// The bound that an `icmp` of one-dimensional tiles states, if it has that form.
RowBound bound_of_comparison(const ir::Function& function, const ir::Op& comparison);
/// Whether a value, if there is one, has been computed when an op runs; and the same for a bound's scalars.
bool is_known_at(const ir::Function& function, const Plan& plan, ir::Value value, const ir::Op& op);
bool is_known_at(const ir::Function& function, const Plan& plan, RowBound bound, const ir::Op& op);

/// Finds the loops that may stop soon after a mask's bound, so that a short row in a wide tile costs its own length.
///
/// Past the bound a masked load is all fill, and so whatever is computed from it is one value. A store with that mask
/// needs nothing of this *tail*, a maximum needs one element, and a sum one element and the count. A tile
/// that a counted loop carries has a tail too, if the bound is the same in every iteration.
class Tails {
 public:
  Tails(const ir::Function& function, const Plan& plan);

  /// The bound for the loops of a store, a reduction or a scan, or for those that compute an op's tile.
  /// They must cover one element of the tail.
  RowBound bound(const ir::Op& op) const { return bounds_[op.id.index]; }
  RowBound bound(ir::Value tile) const { return bound(*function_.definition(tile)); }

 private:
  /// How a tile varies along its rows.
  struct Course {
    enum Kind : uint8_t { Varying, Even, EvenTail, FalseTail };
    Kind kind = Varying;
    RowBound bound;
    bool operator==(const Course&) const = default;
  };
  /// Which part of its rows a tile's users read.
  struct Demand {
    bool is_used = false;
    RowBound bound;
    bool operator==(const Demand&) const = default;
  };

  void find_courses(ir::BlockId block);
  void find_carried_courses(const ir::Op& loop);
  void find_demands(ir::BlockId block);
  void find_carried_demands(const ir::Op& loop);
  /// Returns whether that is news.
  bool demand(ir::Value tile, RowBound bound);
  static Course combined(Course first, Course second);
  Course course_of(const ir::Op& op) const;
  Course compared(const ir::Op& op) const;
  bool keeps_rows(const ir::Op& op) const;
  RowBound decide(const ir::Op& op) const;

  const ir::Function& function_;
  const Plan& plan_;
  std::vector<Course> courses_;
  std::vector<Demand> demands_;
  std::vector<RowBound> bounds_;
  std::vector<bool> is_visited_;  ///< By op.
};

}  // namespace tegula::cpu
