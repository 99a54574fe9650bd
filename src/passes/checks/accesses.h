#pragma once

#include <vector>

#include "ir/function.h"
#include "passes/checks/contract.h"

namespace tegula::passes {

enum class CheckStyle : uint8_t {
  /// The kernel does its work, but for the accesses that fail.
  Guarded,
  /// The same, and it notes who has touched each address, so as to report two programs that race.
  Racing,
  /// The kernel writes and prints nothing, so only what leads to an address is left of it.
  Rehearsal,
};

/// Tests that each access stays inside its argument's storage, is aligned, and has no offset that wraps at 32 bits.
/// Scalar code bounds a tile's addresses, and only if that proves nothing are its elements tested.
/// The function has been through `check_promises`. Appends to `sites`.
ir::Function check_accesses(const ir::Function& function, size_t own_parameters, CheckStyle style,
                            std::vector<CheckSite>& sites);

}  // namespace tegula::passes
