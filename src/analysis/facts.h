#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "ir/function.h"
#include "ir/interval.h"

namespace tegula::analysis {

/// Divisibilities are powers of two, and stop here; zero has this one.
inline constexpr int64_t max_divisibility = int64_t{1} << 30;

/// How a tile varies along one axis. Within aligned groups of `run` elements, each differs from the one before by
/// exactly `step` (wrapping; in bytes for pointers). So step 0 is constancy and step 1 contiguity.
struct AxisFacts {
  /// A power of two. It never exceeds the extent rounded up to one, so the last group may be cut short.
  int64_t run = 1;
  /// When `run` is 1 this is only the likely step, which serves to choose the axis to coalesce along.
  std::optional<int64_t> step;
  /// Divides the first element of each group.
  int64_t divisibility = 1;

  /// What divides the first element of each aligned group of `group` elements, a power of two.
  int64_t divisibility_at(int64_t group) const;
  friend bool operator==(const AxisFacts&, const AxisFacts&) = default;
};

struct ValueFacts {
  /// Of every element of an integer, read as signed; an i1 is 0 or 1. Everything for other types.
  ir::Interval range;
  int64_t divisibility = 1;  ///< Of every element.
  SmallVector<AxisFacts> axes;

  /// The size of the aligned groups along an axis whose elements are equal.
  int64_t constancy(int axis) const { return axes[axis].step == 0 ? axes[axis].run : 1; }
  friend bool operator==(const ValueFacts&, const ValueFacts&) = default;
};

/// What can be proved about every value of a function, at any level. Floats have constancy only.
///
/// The user's promises count as proof. An `assume` in the function's body narrows the range of the scalars that it
/// compares. A `hint` gives, per axis, the size of the aligned groups that are contiguous (counting up by one; for
/// pointers by one element) or constant, and what divides the first element of each contiguous group.
class Facts {
 public:
  explicit Facts(const ir::Function& function);

  const ValueFacts& of(ir::Value value) const { return facts_[value.index]; }
  /// The same without promises of contiguity. Well-known kernels overstate those at their edges, as in
  /// `max_contiguous(i % n, BLOCK)`, so they may widen an access but never stand in for an address or a mask.
  const ValueFacts& surely_of(ir::Value value) const { return (sure_.empty() ? facts_ : sure_)[value.index]; }

 private:
  std::vector<ValueFacts> facts_;
  std::vector<ValueFacts> sure_;  ///< Empty if there is no such promise.
};

/// How many adjacent elements along an axis one aligned access with one predicate may cover: a power of two that
/// divides the extent, with no limit on bytes. `mask` may be none.
int64_t access_width(const Facts& facts, const ir::Function& function, ir::Value pointer, ir::Value mask,
                     int element_bytes, int axis);

}  // namespace tegula::analysis
