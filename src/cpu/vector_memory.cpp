#include "cpu/vector_memory.h"

#include <algorithm>

#include "support/bits.h"

namespace tegula::cpu {
namespace {

bool has_gather(Reg value) {
  return value.emitter->target().instruction_set == InstructionSet::Avx512 && value.lane().bits >= 32 &&
         value.lanes() >= 8;
}

Reg adjacent_addresses(Reg address, Reg value) {
  return address.to_int(64) + address.emitter->ramp(int_lane(64), value.lanes(), value.lane().bits / 8);
}

/// Calls one of LLVM's masked intrinsics, which are overloaded on the data and the address.
Reg masked(std::string_view name, Reg data, Reg address, const Regs& arguments) {
  Emitter& emitter = *data.emitter;
  LLVMTypeRef overloads[] = {emitter.type(data.lane(), data.lanes()), emitter.type(address_lane, address.lanes())};
  return emitter.call_intrinsic(name, overloads, arguments);
}

Lane stored_lane(Lane lane) { return lane.bits == 1 ? int_lane(8) : lane; }

}  // namespace

bool has_masked_access(const Target& target, Lane lane) {
  return target.instruction_set == InstructionSet::Avx512 ||
         (target.instruction_set == InstructionSet::Avx2 && lane.bits >= 32);
}

Reg load_lanes(Reg address, Reg mask, Reg fill) {
  Emitter& emitter = *address.emitter;
  auto plain = [&] { return Regs{emitter.load(address, fill.lane(), fill.lanes())}; };
  if (!mask) return plain()[0];
  if (mask.lanes() == 1) return emitter.branch(mask, plain, [&] { return Regs{fill}; })[0];
  if (has_masked_access(emitter.target(), fill.lane()))
    return masked("llvm.masked.load", fill, address, {address, mask, fill});
  auto by_lane = [&] { return Regs{gather(adjacent_addresses(address, fill), mask, fill)}; };
  return emitter.branch(all_lanes(mask), plain, by_lane)[0];
}

void store_lanes(Reg address, Reg mask, Reg value) {
  Emitter& emitter = *address.emitter;
  if (!mask || mask.lanes() == 1) {
    emitter.when(mask, [&] { emitter.store(address, value); });
  } else if (has_masked_access(emitter.target(), value.lane())) {
    masked("llvm.masked.store", value, address, {value, address, mask});
  } else {
    emitter.branch(
        all_lanes(mask), [&] { return emitter.store(address, value), Regs(); },
        [&] { return scatter(adjacent_addresses(address, value), mask, value), Regs(); });
  }
}

int Window::width() const { return stride > 1 ? lanes * static_cast<int>(next_power_of_two(stride)) : lanes; }

Reg Window::start(Reg address, Lane lane) const {
  return stride > 0 ? address : address.advanced(address.emitter->index(int64_t{1 - lanes} * lane.bits / 8));
}

Reg Window::compact(Reg window) const {
  if (stride == 1) return window;
  return shuffle(window, window, lanes,
                 [&](int i) { return stride < 0 ? lanes - 1 - i : i * static_cast<int>(stride); });
}

Reg Window::spread(Reg vector) const {
  if (stride == 1 || vector.lanes() == 1) return vector;
  return shuffle(vector, vector, width(),
                 [&](int i) { return stride < 0 ? lanes - 1 - i : i / static_cast<int>(stride) % lanes; });
}

Reg Window::spread_mask(Emitter& emitter, Reg mask) const {
  if (mask) mask = spread(mask);
  if (stride <= 1) return mask;
  Reg index = emitter.ramp(int_lane(32), width());
  return both(mask, equal(urem(index, stride), 0) & (index < lanes * stride));
}

Reg gather(Reg addresses, Reg mask, Reg fill) {
  if (!mask) mask = fill.emitter->boolean(true);
  if (has_gather(fill)) {
    Reg pointers = addresses.splat(fill.lanes()).to(address_lane);
    return masked("llvm.masked.gather", fill, pointers, {pointers, mask.splat(fill.lanes()), fill});
  }
  return map_lanes({addresses, mask, fill},
                   [](const Regs& in) { return load_lanes(in[0].to(address_lane), in[1], in[2]); });
}

void scatter(Reg addresses, Reg mask, Reg value) {
  if (!mask) mask = value.emitter->boolean(true);
  if (has_gather(value)) {
    Reg pointers = addresses.splat(value.lanes()).to(address_lane);
    masked("llvm.masked.scatter", value, pointers, {value, pointers, mask.splat(value.lanes())});
    return;
  }
  map_lanes({addresses, mask, value},
            [](const Regs& in) { return store_lanes(in[0].to(address_lane), in[1], in[2]), Reg(); });
}

Reg map_lanes(const Regs& inputs, const std::function<Reg(const Regs&)>& apply) {
  Emitter& emitter = *inputs[0].emitter;
  int lanes = 1;
  for (Reg input : inputs) lanes = std::max(lanes, input.lanes());
  if (lanes == 1) return apply(inputs);

  Regs slots(inputs.size());
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (inputs[i].lanes() == 1) continue;
    Lane lane = stored_lane(inputs[i].lane());
    slots[i] = emitter.stack_slot(lanes * lane.bits / 8);
    emitter.store(slots[i], inputs[i].to(lane, false));
  }
  Reg output, sample;
  emitter.count(lanes, 1, [&](Reg index) {
    Regs scalars = inputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      Lane lane = stored_lane(inputs[i].lane());
      if (slots[i]) scalars[i] = emitter.load(slots[i].advanced(index * (lane.bits / 8)), lane).to(inputs[i].lane());
    }
    sample = apply(scalars);
    if (!sample) return;
    Lane lane = stored_lane(sample.lane());
    output = emitter.stack_slot(lanes * lane.bits / 8);
    emitter.store(output.advanced(index * (lane.bits / 8)), sample.to(lane, false));
  });
  return sample ? emitter.load(output, stored_lane(sample.lane()), lanes).to(sample.lane()) : Reg();
}

}  // namespace tegula::cpu
