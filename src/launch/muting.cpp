#include "launch/muting.h"

#include <set>

#include "analysis/effects.h"
#include "analysis/influence.h"
#include "ir/rewriter.h"
#include "ir/search.h"

namespace tegula::launch {
namespace {

using namespace ir;

bool is_write(const Op& op) {
  return op.code == Opcode::Store || op.code == Opcode::Atomic || op.code == Opcode::CompareExchange;
}

/// An atomic that adds nothing, or swaps a value for itself, is how programs poll.
bool changes_memory(const Function& kernel, const Op& op) {
  if (op.code == Opcode::CompareExchange) return op.operands[2] != op.operands[3];
  if (op.code != Opcode::Atomic) return op.code == Opcode::Store;
  auto how = op.get<Combine>(Attr::Combine);
  return (how != Combine::Add && how != Combine::Or && how != Combine::Xor) ||
         constant_bits(kernel, op.operands[2]) != 0U;
}

class Muter : public Rewriter {
 public:
  explicit Muter(const Function& kernel) : Rewriter(kernel), writes_(target.add_parameter({"writes"}, Scalar::I32)) {}

 private:
  void rewrite(const Op& op) override {
    if (!is_write(op)) return copy(op);
    Op muted{.code = op.code, .operands = mapped(op.operands), .attributes = op.attributes};
    Value& mask = muted.operands[1];
    Value is_on = builder.compare(Compare::Ne, writes_, builder.i32(0));
    mask = builder.apply(Opcode::And, {mask, builder.splat(is_on, builder.type(mask).shape)});
    map(op.results, builder.create(muted, source_types(op.results)));
  }

  Value writes_;
};

/// Arguments may overlap, so a load may see any earlier write of its type, and one of another through its own argument.
Values loads_of_own_writes(const Function& kernel) {
  analysis::Dependences dependences(kernel);
  auto may_meet = [&](const Op& load, const Op& write) {
    auto read = dependences.roots(load.operands[0]).parameters,
         written = dependences.roots(write.operands[0]).parameters;
    return kernel.type(load.result()).element == kernel.type(write.operands[2]).element ||
           std::ranges::find_first_of(read, written) != read.end();
  };
  std::vector<const Op*> accesses;
  kernel.walk([&](const Op& op) {
    if (op.code == Opcode::Load || is_write(op)) accesses.push_back(&op);
  });
  Values loaded;
  for (const Op* const& load : accesses) {
    if (load->code != Opcode::Load) continue;
    const Op* loop = outermost_loop(kernel, *load);
    auto may_feed = [&](const Op* const& write) {
      return is_write(*write) && (&load > &write || (loop && loop == outermost_loop(kernel, *write))) &&
             may_meet(*load, *write);
    };
    if (std::ranges::any_of(accesses, may_feed)) loaded.push_back(load->result());
  }
  return loaded;
}

}  // namespace

analysis::Roots written_roots(const Function& kernel) {
  analysis::Dependences dependences(kernel);
  analysis::Roots all;
  std::set<uint16_t> parameters;
  kernel.walk([&](const Op& op) {
    all.unknown |= op.code == Opcode::InlineAsm && op.get<bool>(Attr::Impure);
    if (!changes_memory(kernel, op)) return;
    analysis::Roots roots = dependences.roots(op.operands[0]);
    all.unknown |= roots.unknown;
    parameters.insert(roots.parameters.begin(), roots.parameters.end());
  });
  for (uint16_t parameter : parameters) all.parameters.push_back(parameter);
  return all;
}

bool polls(const Function& kernel) {
  return any_op(kernel, [&](const Op& op) { return analysis::may_poll(kernel, op); });
}

bool polls_other_devices(const Function& kernel) {
  return polls(kernel) && any_op(kernel, [](const Op& op) { return op.get<Scope>(Attr::Scope) == Scope::System; });
}

bool may_be_muted(const Function& kernel) {
  if (analysis::communicates(kernel)) return false;
  // What it would have read back must decide no address, mask or branch.
  analysis::Influence stale(kernel, loads_of_own_writes(kernel));
  return !any_op(kernel, [&](const Op& op) {
    bool is_access = info(op.code).rule == TypeRule::Memory;
    bool decides =
        is_access || op.code == Opcode::If || op.code == Opcode::Assert || info(op.code).rule == TypeRule::Loop;
    return (decides && stale.reaches(op.operands[0])) || (is_access && stale.reaches(op.operands[1])) ||
           (op.code == Opcode::While && stale.reaches(kernel.terminator(op.regions[0]).operands[0]));
  });
}

Function mute_writes(const Function& kernel) { return Muter(kernel).run(); }

}  // namespace tegula::launch
