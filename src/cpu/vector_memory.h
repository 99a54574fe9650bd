#pragma once

#include "cpu/emitter.h"

// Masked and scattered accesses: one instruction where the target has it, else a compact loop over the lanes, since
// LLVM would unroll them at great cost in compile time. An absent mask means all lanes.

namespace tegula::cpu {

bool has_masked_access(const Target& target, Lane lane);

/// Adjacent elements from an address. The result has the type of `fill`.
Reg load_lanes(Reg address, Reg mask, Reg fill);
void store_lanes(Reg address, Reg mask, Reg value);

/// Elements at a vector of i64 addresses.
Reg gather(Reg addresses, Reg mask, Reg fill);
void scatter(Reg addresses, Reg mask, Reg value);

/// Applies scalar code to each lane in turn. If it gives nothing, so does this.
Reg map_lanes(const Regs& inputs, const std::function<Reg(const Regs& scalars)>& apply);

}  // namespace tegula::cpu
