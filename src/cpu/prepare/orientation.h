#pragma once

#include <array>
#include <optional>
#include <vector>

#include "cpu/margins.h"

namespace tegula::cpu {

/// The axes of a shape that are longer than 1, if there are exactly two.
using Plane = std::array<int, 2>;
std::optional<Plane> plane_of(const ir::Shape& shape);

/// Chooses which tiles of two long axes to *turn*, so that vectors run along the first of them.
///
/// Tiles that meet in element-wise ops or loops form a group and are turned together. Each op adds to its group an
/// estimate of its cycles either way, and a `dot` links the groups of its operands and its result.
class Orientation {
 public:
  Orientation(const ir::Function& function, int lanes);

  bool is_turned(ir::Value tile) const;
  /// The tile that decides whether an op works on turned tiles; none if the op cannot.
  ir::Value anchor(const ir::Op& op) const { return anchors_[op.id.index]; }
  /// The axis along which an access should walk, if its addresses look adjacent along one that is long enough.
  std::optional<int> adjacent_axis(const ir::Op& access) const;

 private:
  /// A tile's group, and whether the tile is turned the other way from that.
  struct Member {
    ir::Value group;
    bool differs = false;
  };
  /// Cycles, by whether each of two tiles is turned.
  struct Term {
    ir::Value first, second;
    double cycles[2][2];
  };

  void guess_unit_axes(const ir::Op& op);
  void gather(const ir::Op& op);
  void join_carried(const ir::Op& op);
  Member find(ir::Value tile) const;
  void join(ir::Value first, ir::Value second, bool differs = false);
  bool is_data(ir::Value value) const { return static_cast<bool>(members_[value.index].group); }

  void estimate(const ir::Op& op);
  void estimate_dot(const ir::Op& dot);
  std::optional<bool> streams_if_turned(const ir::Op& dot) const;
  double cycles_of(const ir::Op& op, bool turned) const;
  double weight(ir::BlockId block) const;
  double descend();

  const ir::Function& function_;
  Margins margins_;
  int lanes_;
  /// For each value, the set of axes along which it seems to count up by one.
  std::vector<uint64_t> unit_axes_;
  /// Index arithmetic belongs to no group: it is as cheap one way as the other.
  std::vector<Member> members_;
  std::vector<ir::Value> anchors_;
  std::vector<Term> terms_;
  std::vector<bool> turned_;  ///< By group.
};

}  // namespace tegula::cpu
