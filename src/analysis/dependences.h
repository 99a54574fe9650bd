#pragma once

#include <cstdint>
#include <vector>

#include "ir/function.h"

namespace tegula::analysis {

/// The parameters whose storage a pointer may point into.
struct Roots {
  SmallVector<uint16_t> parameters;  ///< Ascending.
  /// It may also point anywhere: it was loaded, or made from a plain integer.
  bool unknown = false;

  friend bool operator==(const Roots&, const Roots&) = default;
};

/// Traces pointers back to parameters, through arithmetic, selects, branches, loops and casts to numbers and back.
/// Two accesses are independent only if their roots are known and differ, and a guard keeps those arguments apart.
class Dependences {
 public:
  explicit Dependences(const ir::Function& function);

  Roots roots(ir::Value pointer) const;

 private:
  std::vector<Roots> roots_;
};

/// Whether no access may move across this op: an atomic, a volatile access, a barrier or impure assembly. Ops in its
/// regions do not count.
bool is_fence(const ir::Op& op);

}  // namespace tegula::analysis
