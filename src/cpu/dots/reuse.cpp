#include "cpu/dots/reuse.h"

#include <algorithm>
#include <cstddef>
#include <ranges>

#include "analysis/effects.h"
#include "cpu/abi.h"
#include "cpu/overlap.h"

namespace tegula::cpu {
namespace {

using abi::OperandRequest;
using ir::Op;
using ir::Opcode;
using ir::Value;

/// A smaller operand is packed sooner than it is looked up.
constexpr int64_t least_bytes = 2048;

}  // namespace

Reuse::Reuse(Frame& frame, Reg cache)
    : frame_(frame),
      cache_(cache),
      is_possible_(!analysis::communicates(frame.function)),
      is_same_in_all_programs_(frame.function.value_count()),
      may_precede_dot_(frame.function.op_count()) {
  const ir::Function& function = frame.function;
  auto is_same = [&](Value value) -> bool { return is_same_in_all_programs_[value.index]; };
  for (Value parameter : function.block(function.body()).arguments) is_same_in_all_programs_[parameter.index] = true;
  // What an earlier program has packed was loaded before this one's acquire.
  std::vector<bool> follows_acquire = analysis::find_ops_after_acquires(function);
  function.walk([&](const Op& op) {
    if (op.code == Opcode::Dot && follows_acquire[op.id.index]) is_possible_ = false;
    if (op.code == Opcode::Constant || op.code == Opcode::NumPrograms || has_trait(op.code, ir::Elementwise))
      is_same_in_all_programs_[op.result().index] = std::ranges::all_of(op.operands, is_same);
  });

  bool dot_follows = false;
  for (ir::OpId id : std::views::reverse(function.block(function.body()).ops)) {
    auto visit_all = [&](const auto& visit) {
      visit(function.op(id));
      for (ir::BlockId region : function.op(id).regions) function.walk(region, visit);
    };
    visit_all([&](const Op& op) { dot_follows |= op.code == Opcode::Dot; });
    visit_all([&](const Op& op) {
      if (dot_follows && info(op.code).rule == ir::TypeRule::Memory && op.code != Opcode::Load)
        checks_writes_ = may_precede_dot_[op.id.index] = true;
    });
  }
}

std::optional<ir::Values> Reuse::key_of(Value tile) const {
  ir::Values key;
  bool saves_a_load = false;
  std::vector<bool> seen(frame_.function.value_count());
  Frame::Sources sources = frame_.sources({&tile, 1});
  for (ir::Values open{tile}; !open.empty();) {
    Value value = open.back();
    open.pop_back();
    if (seen[value.index]) continue;
    seen[value.index] = true;
    if (!frame_.is_tile(value)) {
      if (!is_same_in_all_programs_[value.index]) key.push_back(value);
      continue;
    }
    const Op* op = frame_.function.definition(value);
    if (op == nullptr || !is_pointwise(*op)) return std::nullopt;
    // Its buffer holds only the rows that this program observes.
    if (frame_.buffer(value) && frame_.shape(value).size() == 2 && frame_.margins.of(value, 0)) return std::nullopt;
    if (op->code == Opcode::Load) {
      bool is_made_now = std::ranges::count(sources.loads, op) != 0;
      // A write may have come since an earlier load.
      if (!is_made_now && checks_writes_) return std::nullopt;
      saves_a_load |= is_made_now;
    }
    open.append(op->operands);
  }
  return saves_a_load && key.size() <= OperandRequest::Key().size() ? std::optional(key) : std::nullopt;
}

Reg Reuse::packed(Value tile, Reg scratch, int64_t bytes, int held, const std::function<void(Reg)>& pack) {
  bool is_wanted = is_possible_ && bytes >= least_bytes && sites_ < abi::most_operand_sites;
  std::optional<ir::Values> key = is_wanted ? key_of(tile) : std::nullopt;
  if (!key) return pack(scratch), scratch;

  Emitter& emitter = frame_.emitter;
  auto recall = [&] {
    Reg request = emitter.stack_slot(sizeof(OperandRequest));
    auto set = [&](size_t offset, Reg word) {
      emitter.store(request.advanced(emitter.index(static_cast<int64_t>(offset))), word);
    };
    for (size_t i = 0; i < OperandRequest::Key().size(); ++i) {
      Reg scalar = i < key->size() ? frame_.scalar((*key)[i]) : emitter.index(0);
      set(offsetof(OperandRequest, key) + 8 * i, scalar.bitcast(int_lane(scalar.lane().bits)).to_int(64, false));
    }
    Span read =
        checks_writes_ ? span_of(frame_, frame_.sources({&tile, 1}).loads) : Span{emitter.index(0), emitter.index(0)};
    set(offsetof(OperandRequest, site), emitter.index(sites_++));
    set(offsetof(OperandRequest, bytes), emitter.index(bytes));
    set(offsetof(OperandRequest, held), emitter.index(held));
    set(offsetof(OperandRequest, begin), read.begin);
    set(offsetof(OperandRequest, end), read.end);
    return Regs{emitter.call(abi::recall_symbol, int_lane(64), {cache_, request, scratch})};
  };
  Reg answer = emitter.branch(unequal(cache_, 0), recall, [&] { return Regs{scratch.to_int(64)}; })[0];
  Reg address = (answer & ~abi::is_packed).to(address_lane);
  emitter.when(equal(answer & abi::is_packed, 0), [&] { pack(address); });
  return address;
}

void Reuse::before_write(const Op& access) {
  if (!is_possible_ || !may_precede_dot_[access.id.index]) return;
  frame_.emitter.when(unequal(cache_, 0), [&] {
    Span written = span_of(frame_, {{&access}});
    frame_.emitter.call(abi::forget_symbol, int_lane(32), {cache_, written.begin, written.end});
  });
}

}  // namespace tegula::cpu
