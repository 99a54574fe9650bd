#pragma once

#include <vector>

#include "ir/function.h"

namespace tegula::analysis {

/// What a kernel may do to the memory behind one parameter.
struct ParameterEffects {
  bool reads = false;
  bool writes = false;
  bool has_atomics = false;
  bool has_device_atomics = false;  ///< Any whose scope is less than the whole system.

  friend bool operator==(const ParameterEffects&, const ParameterEffects&) = default;
};

/// One entry per parameter. An access through a pointer of unknown origin counts for every pointer parameter.
std::vector<ParameterEffects> parameter_effects(const ir::Function& function);

/// Whether programs may observe one another: the kernel uses an atomic's result, a volatile load or impure assembly.
bool communicates(const ir::Function& function);

/// Whether an op is an atomic that later loads must wait for, be its result used or not.
bool acquires(const ir::Op& op);
/// By op: whether a program may have acquired something when it gets there.
std::vector<bool> find_ops_after_acquires(const ir::Function& function);

/// Whether a program of a kernel that communicates may wait for another in this op: a `while` loop that has a fence.
bool may_poll(const ir::Function& function, const ir::Op& op);

}  // namespace tegula::analysis
