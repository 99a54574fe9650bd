#pragma once

#include "bundle/bundle.h"

namespace tegula::bundle {

struct Choice {
  const Variant* variant = nullptr;
  const Build* build = nullptr;
};

/// Of the variants that are right for a call, the one that assumes most; and the best of its builds that the call's
/// device runs. Throws an `Error` that lists what there is.
Choice choose(const Kernel& kernel, const api::Call& call);

}  // namespace tegula::bundle
