#include "cpu/overlap.h"

#include <optional>
#include <unordered_map>

#include "llvm/arithmetic.h"

namespace tegula::cpu {
namespace {

using ir::Op;
using ir::Opcode;
using ir::Value;

/// Signed, and inclusive.
struct Bounds {
  Reg least;
  Reg most;

  bool is_exact() const { return least == most; }
};
using Found = std::optional<Bounds>;

/// Interval arithmetic at run time.
class Bounder {
 public:
  explicit Bounder(Frame& frame) : frame_(frame), failed_(frame.emitter.boolean(false)) {}

  /// Whether some step wrapped, so that the bounds mean nothing.
  Reg failed() const { return failed_; }

  Found bound(Value value) {
    if (!frame_.is_tile(value)) return Bounds{frame_.scalar(value), frame_.scalar(value)};
    if (auto known = known_.find(value.index); known != known_.end()) return known->second;
    const Op* op = frame_.recipe(value);
    return known_[value.index] = op ? bound(*op) : std::nullopt;
  }

 private:
  Found bound(const Op& op) {
    if (op.code == Opcode::Iota) {
      Reg zero = frame_.emitter.constant(int_lane(32), 0);
      return Bounds{zero, zero + (frame_.shape(op.result())[0] - 1)};
    }
    if (op.code == Opcode::Hint || info(op.code).rule == ir::TypeRule::Shaping) return bound(op.operands[0]);
    if (!has_trait(op.code, ir::Elementwise)) return std::nullopt;

    SmallVector<Bounds> in;
    for (Value operand : op.operands.from(op.code == Opcode::Select ? 1 : 0)) {
      Found found = bound(operand);
      if (!found || found->least.lane().kind != Lane::Integer) return std::nullopt;
      in.push_back(*found);
    }
    auto at_both_ends = [&] {
      Regs least, most;
      for (const Bounds& operand : in) {
        least.push_back(operand.least);
        most.push_back(operand.most);
      }
      Reg low = apply_elementwise(frame_.function, op, least);
      return Bounds{low, least == most ? low : apply_elementwise(frame_.function, op, most)};
    };
    switch (op.code) {
      case Opcode::Add: return sum(in[0], in[1]);
      case Opcode::Sub:
        return Bounds{exactly(Binary::Sub, in[0].least, in[1].most), exactly(Binary::Sub, in[0].most, in[1].least)};
      case Opcode::Mul: return product(in[0], in[1]);
      case Opcode::AddPtr: {
        Reg scale = frame_.emitter.index(op.get(ir::Attr::Scale));
        return sum(in[0], product({in[1].least.to_int(64), in[1].most.to_int(64)}, {scale, scale}));
      }
      case Opcode::Select: return Bounds{minimum(in[0].least, in[1].least), maximum(in[0].most, in[1].most)};
      case Opcode::SExt:
      case Opcode::SMin:
      case Opcode::SMax: return at_both_ends();
      case Opcode::ZExt: return fail_if(in[0].least < 0), at_both_ends();
      default: break;
    }
    if (in.size() != 2 || !in[1].is_exact()) return std::nullopt;
    Reg rhs = in[1].least;
    switch (op.code) {
      case Opcode::Shl: {
        Reg factor = apply_elementwise(frame_.function, op, {rhs.like(1), rhs});
        return product(in[0], {factor, factor});
      }
      case Opcode::AShr: return at_both_ends();
      case Opcode::LShr: return fail_if(in[0].least < 0), at_both_ends();
      case Opcode::SDiv:
      case Opcode::UDiv: return fail_if((in[0].least < 0) | (rhs <= 0)), at_both_ends();
      case Opcode::SRem:
      case Opcode::URem: {
        fail_if((in[0].least < 0) | (rhs <= 0));
        Bounds ends = at_both_ends();
        Reg never_wraps = equal(ends.most - ends.least, in[0].most - in[0].least);
        return Bounds{select(never_wraps, ends.least, rhs.like(0)), select(never_wraps, ends.most, rhs - 1)};
      }
      case Opcode::And: return fail_if(rhs < 0), Bounds{rhs.like(0), rhs};
      default: return std::nullopt;
    }
  }

  void fail_if(Reg condition) { failed_ = failed_ | condition; }

  Reg exactly(Binary how, Reg lhs, Reg rhs) {
    Checked result = checked(how, lhs, rhs);
    fail_if(result.overflows);
    return result.value;
  }

  Bounds sum(const Bounds& a, const Bounds& b) {
    Reg least = exactly(Binary::Add, a.least, b.least);
    return {least, a.is_exact() && b.is_exact() ? least : exactly(Binary::Add, a.most, b.most)};
  }

  Bounds product(const Bounds& a, const Bounds& b) {
    if (a.is_exact() && !b.is_exact()) return product(b, a);
    auto times = [&](Reg factor) {
      Reg first = exactly(Binary::Mul, a.least, factor);
      Reg second = a.is_exact() ? first : exactly(Binary::Mul, a.most, factor);
      return factor.constant() >= 0 ? Bounds{first, second} : Bounds{minimum(first, second), maximum(first, second)};
    };
    Bounds low = times(b.least), high = b.is_exact() ? low : times(b.most);
    return {minimum(low.least, high.least), maximum(low.most, high.most)};
  }

  Frame& frame_;
  Reg failed_;
  std::unordered_map<uint32_t, Found> known_;
};

}  // namespace

Reg are_disjoint(Frame& frame, const Op& store, std::span<const Op* const> loads) {
  Bounder bounder(frame);
  auto bytes = [&](const Op& access) { return frame.lane(access.operands[2]).bits / 8; };
  Found written = bounder.bound(store.operands[0]);
  Reg apart = frame.emitter.boolean(true);
  for (const Op* load : loads) {
    Found read = bounder.bound(load->operands[0]);
    if (!written || !read) return frame.emitter.boolean(false);
    apart = apart & ((read->most + bytes(*load) <= written->least) | (written->most + bytes(store) <= read->least));
  }
  return apart & ~bounder.failed();
}

Span span_of(Frame& frame, std::span<const Op* const> accesses) {
  Bounder bounder(frame);
  Span everything{frame.emitter.index(INT64_MIN), frame.emitter.index(INT64_MAX)}, span;
  for (const Op* access : accesses) {
    Found found = bounder.bound(access->operands[0]);
    if (!found) return everything;
    Reg end = found->most + frame.lane(access->operands[2]).bits / 8;
    span = span.begin ? Span{minimum(span.begin, found->least), maximum(span.end, end)} : Span{found->least, end};
  }
  return {select(bounder.failed(), everything.begin, span.begin), select(bounder.failed(), everything.end, span.end)};
}

}  // namespace tegula::cpu
