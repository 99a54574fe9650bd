#pragma once

#include "gpu/layout.h"
#include "ir/function.h"

namespace tegula::gpu {

/// Keeps the tensor cores busy during the arithmetic between a loop's dots. The last dot, if it only accumulates, is
/// put off to the next iteration and started right behind that one's first dot:
///
///     s = dot(q, k)                      start s = dot(q, k);  start acc = dot(previous p, v, f(acc))
///     p = softmax(s)            becomes  wait for s;  p = softmax(s)
///     acc = dot(p, v, f(acc))            wait for acc
///
/// Two warp groups also take turns at starting their dots, so that one computes while the other's dots run. Needs
/// slots released. A loop is left alone if the extra live tile would not fit in registers.
ir::Function overlap_dots(const ir::Function& function, Team team);

}  // namespace tegula::gpu
