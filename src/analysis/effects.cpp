#include "analysis/effects.h"

#include "analysis/dependences.h"
#include "ir/search.h"

namespace tegula::analysis {

using namespace ir;

namespace {

/// What an op that reads or writes may reach.
Roots reach_of(const Dependences& dependences, const Op& op) {
  switch (op.code) {
    case Opcode::Load:
    case Opcode::Store:
    case Opcode::Atomic:
    case Opcode::CompareExchange:
    case Opcode::CopyTile:
    case Opcode::LoadGlobal:
    case Opcode::StoreGlobal: return dependences.roots(op.operands[0]);
    case Opcode::Barrier:
    case Opcode::Fence: return {};
    default: return {.unknown = true};
  }
}

}  // namespace

std::vector<ParameterEffects> parameter_effects(const Function& function) {
  Dependences dependences(function);
  const Values& arguments = function.block(Function::body()).arguments;
  std::vector<ParameterEffects> effects(arguments.size());
  function.walk([&](const Op& op) {
    unsigned traits = op.regions.empty() ? traits_of(function, op) : 0;
    if (!(traits & (Reads | Writes))) return;
    bool is_atomic = op.code == Opcode::Atomic || op.code == Opcode::CompareExchange;
    auto touch = [&](size_t parameter) {
      effects[parameter].has_atomics |= is_atomic || op.code == Opcode::InlineAsm;
      effects[parameter].has_device_atomics |= is_atomic && op.get<Scope>(Attr::Scope) != Scope::System;
      effects[parameter].reads |= (traits & Reads) != 0;
      effects[parameter].writes |= (traits & Writes) != 0;
    };
    Roots reach = reach_of(dependences, op);
    for (uint16_t parameter : reach.parameters) touch(parameter);
    for (size_t i = 0; reach.unknown && i < arguments.size(); ++i)
      if (function.type(arguments[i]).element == Scalar::Ptr) touch(i);
  });
  return effects;
}

bool communicates(const Function& function) {
  std::vector<uint32_t> uses = count_uses(function);
  bool found = false;
  function.walk([&](const Op& op) {
    if (op.code == Opcode::Atomic || op.code == Opcode::CompareExchange)
      found |= uses[op.result().index] != 0;
    else
      found |= is_fence(op) && op.code != Opcode::Barrier;
  });
  return found;
}

bool acquires(const Op& op) {
  auto ordering = op.get<Ordering>(Attr::Ordering);
  return ordering == Ordering::Acquire || ordering == Ordering::AcqRel;
}

std::vector<bool> find_ops_after_acquires(const Function& function) {
  std::vector<bool> is_after(function.op_count());
  bool has_acquired = false;
  function.walk([&](const Op& op) {
    is_after[op.id.index] = has_acquired;
    bool repeats = info(op.code).rule == TypeRule::Loop;
    has_acquired = has_acquired || acquires(op) || (repeats && any_op(function, op.regions[0], acquires));
  });
  return is_after;
}

bool may_poll(const Function& function, const Op& op) {
  return op.code == Opcode::While && any_op(function, op.regions[0], is_fence);
}

}  // namespace tegula::analysis
