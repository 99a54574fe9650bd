#include "cpu/runs.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <unordered_map>
#include <utility>

#include "ir/fold.h"
#include "llvm/arithmetic.h"
#include "llvm/vector_memory.h"

namespace tegula::cpu {
namespace {

using ir::Attr;
using ir::Compare;
using ir::Op;
using ir::Opcode;
using ir::Value;

/// Element `i` of a run is `first + i / repeat * step`, in wrapping arithmetic, while `i < limit`.
struct Linear {
  Reg first;
  Reg step;   ///< Absent for a value that does not change.
  Reg limit;  ///< An i64; absent if there is none.
  int repeat = 1;

  Reg step_or_zero() const { return step ? step : first.like(0); }
};
using Found = std::optional<Linear>;

Reg tighter(Reg a, Reg b) { return a && b ? minimum(a, b) : a ? a : b; }

class Tracer {
 public:
  Tracer(Frame& frame, int64_t extent, int lanes)
      : frame_(frame), emitter_(frame.emitter), extent_(extent), lanes_(lanes) {}

  Found trace(Value value, const Place& place) {
    if (!frame_.is_tile(value)) return Linear{frame_.scalar(value)};
    for (const auto& [known_place, found] : known_[value.index])
      if (known_place == place) return found;
    const Op* op = frame_.recipe(value);
    Found found = op ? trace(*op, place) : trace(frame_.buffer(value), place);
    known_[value.index].emplace_back(place, found);
    return found;
  }

  /// The limit that is 0 unless a condition holds.
  Reg only_if(Reg condition) {
    return condition.constant() == -1 ? Reg() : select(condition, whole_row(), emitter_.index(0));
  }

 private:
  Reg whole_row() { return emitter_.index(extent_); }

  static Found trace(const Buffer& buffer, const Place& place) {
    if (std::ranges::any_of(place, &Coordinate::step)) return std::nullopt;
    return Linear{buffer.read(place, 1)};
  }

  Found trace(const Op& op, const Place& place) {
    switch (op.code) {
      case Opcode::Iota: {
        Reg first = place[0].start.to_int(32);
        return Linear{first, place[0].step != 0 ? first.like(place[0].step) : Reg()};
      }
      case Opcode::Splat: return trace(op.operands[0], {});
      case Opcode::Reshape:
        if (!keeps_order(frame_.function, op)) return std::nullopt;
        [[fallthrough]];
      case Opcode::Hint:
      case Opcode::Broadcast:
      case Opcode::Transpose:
      case Opcode::Slice: return trace(op.operands[0], frame_.source_place(op, place));
      default:
        return op.code == Opcode::Load || has_trait(op.code, ir::Elementwise) ? trace_elementwise(op, place)
                                                                              : std::nullopt;
    }
  }

  Found trace_elementwise(const Op& op, const Place& place) {
    SmallVector<Linear> in;
    Regs firsts;
    Reg limit;
    for (Value operand : op.operands) {
      Found found = trace(operand, place);
      if (!found) return std::nullopt;
      in.push_back(*found);
      firsts.push_back(found->first);
      limit = tighter(limit, found->limit);
    }
    bool varies = std::ranges::any_of(in, [](const Linear& operand) { return static_cast<bool>(operand.step); });
    Found result = varies ? repeated_course(op, in) : Linear{};
    if (!result) return std::nullopt;
    if (op.code == Opcode::Load) {
      // Within an empty run the operands mean nothing.
      result->first = load_lanes(firsts[0].to(address_lane), both(firsts[1], limit ? limit > 0 : Reg()), firsts[2]);
    }
    if (!result->first) result->first = apply_elementwise(frame_.function, op, firsts);
    result->limit = tighter(limit, result->limit);
    return result;
  }

  /// Sums and products of operands that repeat alike do so too.
  Found repeated_course(const Op& op, const SmallVector<Linear>& in) {
    using enum Opcode;
    constexpr Opcode linear[] = {Add, Sub, Mul, Shl, Trunc, SExt, ZExt, Bitcast, AddPtr};
    int repeat = std::ranges::max(in, {}, &Linear::repeat).repeat;
    if (repeat == 1) return course(op, in);
    auto differs = [&](const Linear& operand) { return operand.step && operand.repeat != repeat; };
    Found result =
        std::ranges::count(linear, op.code) == 0 || std::ranges::any_of(in, differs) ? Found() : course(op, in);
    if (result && result->step) result->repeat = repeat;
    return result;
  }

  /// The step and the op's own limit, where some operand varies.
  Found course(const Op& op, const SmallVector<Linear>& in) {
    auto stepping = [](Reg step, Reg limit = {}) { return Linear{{}, step.constant() == 0 ? Reg() : step, limit}; };
    switch (op.code) {
      case Opcode::Add: return stepping(in[0].step_or_zero() + in[1].step_or_zero());
      case Opcode::Sub: return stepping(in[0].step_or_zero() - in[1].step_or_zero());
      case Opcode::Mul:
        if (in[0].step && in[1].step) return std::nullopt;
        return stepping(in[0].step ? in[0].step * in[1].first : in[1].step * in[0].first);
      case Opcode::Shl:
        if (in[1].step) return std::nullopt;
        return stepping(apply_elementwise(frame_.function, op, {in[0].step, in[1].first}));
      case Opcode::Trunc:
        if (frame_.lane(op.result()).bits < 32) return std::nullopt;
        return stepping(in[0].step.to_int(32));
      case Opcode::SExt: return stepping(in[0].step.to_int(64), unwrapped(in[0], true));
      case Opcode::ZExt: return stepping(in[0].step.to_int(64), unwrapped(in[0], false));
      case Opcode::Bitcast: return frame_.lane(op.result()).kind == Lane::Integer ? stepping(in[0].step) : Found();
      case Opcode::AddPtr: {
        Reg limit = in[1].step && in[1].first.lane().bits < 64 ? unwrapped(in[1], true) : Reg();
        return stepping(in[0].step_or_zero() + in[1].step_or_zero().to_int(64) * op.get(Attr::Scale), limit);
      }
      case Opcode::Select: return stepping(select(in[0].first, in[1].step_or_zero(), in[2].step_or_zero()));
      case Opcode::ICmp: return comparison(op.get<Compare>(Attr::Compare), in[0], in[1]);
      case Opcode::SMin:
      case Opcode::SMax: {
        Compare how = op.code == Opcode::SMin ? Compare::Le : Compare::Ge;
        Found choice = comparison(how, in[0], in[1]);
        if (!choice) return std::nullopt;
        Reg takes_lhs = compare(how, in[0].first, in[1].first);
        return stepping(select(takes_lhs, in[0].step_or_zero(), in[1].step_or_zero()), choice->limit);
      }
      case Opcode::SDiv:
      case Opcode::UDiv: return in[1].step ? Found() : division(in[0], in[1].first, false);
      case Opcode::SRem:
      case Opcode::URem: return in[1].step ? Found() : division(in[0], in[1].first, true);
      case Opcode::AShr:
      case Opcode::LShr:
      case Opcode::And: return division_by_bits(op.code, in[0], in[1]);
      default: return std::nullopt;
    }
  }

  /// The limit within which a value keeps to the range of its type, read as signed or also as unsigned.
  Reg unwrapped(const Linear& value, bool is_signed) {
    Checked span = checked(Binary::Mul, value.step, value.step.like(extent_ - 1));
    Checked last = checked(Binary::Add, value.first, span.value);
    Reg safe = ~(span.overflows | last.overflows);
    return only_if(is_signed ? safe : safe & ((value.first | last.value) >= 0));
  }

  /// A comparison stays the same until the rising side meets the other.
  Found comparison(Compare how, Linear rising, Linear level) {
    if (!rising.step) {
      std::swap(rising, level);
      how = mirrored(how);
    }
    std::optional<int64_t> step = rising.step.constant();
    if (level.step || !step || *step <= 0) return std::nullopt;
    bool is_signed = how < Compare::ULt;
    Reg limit = unwrapped(rising, is_signed);
    if (!is_signed) limit = tighter(limit, only_if(level.first >= 0));

    Reg gap = (level.first - rising.first).to_int(64, false);
    if (rising.first.lane().bits == 64) gap = intrinsic("llvm.umin", {gap, emitter_.index(INT64_MAX / 2)});
    auto steps_below = [&] { return select(rising.first < level.first, udiv(gap - 1, *step) + 1, whole_row()); };
    auto steps_up_to = [&] { return select(rising.first <= level.first, udiv(gap, *step) + 1, whole_row()); };
    bool equal_is_above = how == Compare::Lt || how == Compare::Ge || how == Compare::ULt || how == Compare::UGe;
    Reg steps = how <= Compare::Ne ? minimum(steps_below(), steps_up_to())
                : equal_is_above   ? steps_below()
                                   : steps_up_to();
    return Linear{.limit = tighter(limit, steps)};
  }

  /// Until the next multiple of the divisor, the quotient stays and the remainder counts up.
  Found division(const Linear& dividend, Reg divisor, bool wants_remainder) {
    std::optional<int64_t> known = divisor.constant();
    if (dividend.step.constant() != 1) return std::nullopt;
    if (known && *known < lanes_) {
      // Such runs would be too short, so the quotient repeats within one.
      if (wants_remainder || *known < 1 || !std::has_single_bit(static_cast<uint64_t>(*known))) return std::nullopt;
      Reg limit = tighter(unwrapped(dividend, false), only_if(equal(dividend.first & (*known - 1), 0)));
      return Linear{udiv(dividend.first, divisor), dividend.step, limit, static_cast<int>(*known)};
    }
    Reg positive = maximum(divisor, divisor.like(1));
    Reg remainder = urem(dividend.first, positive);
    Reg limit = tighter(unwrapped(dividend, false), only_if(divisor > 0));
    limit = tighter(limit, (positive - remainder).to_int(64));
    if (wants_remainder) return Linear{remainder, dividend.step, limit};
    return Linear{udiv(dividend.first, positive), {}, limit};
  }

  /// A right shift, or a mask of low bits.
  Found division_by_bits(Opcode code, const Linear& value, const Linear& bits) {
    std::optional<int64_t> known = bits.step ? std::nullopt : bits.first.constant();
    if (!known || *known < 0) return std::nullopt;
    if (code != Opcode::And)
      return *known > 30 ? Found() : division(value, bits.first.like(int64_t{1} << *known), false);
    bool is_low_mask = *known < INT32_MAX && (*known & (*known + 1)) == 0;
    return is_low_mask ? division(value, bits.first + 1, true) : Found();
  }

  Frame& frame_;
  Emitter& emitter_;
  int64_t extent_;
  int lanes_;
  std::unordered_map<uint32_t, std::vector<std::pair<Place, Found>>> known_;
};

/// The set of axes along which a tile of rank 2 varies. Nothing unless it is a sum, or for a mask a conjunction, of
/// terms that each vary along one.
std::optional<unsigned> separate_axes(const Frame& frame, Value tile, int& budget) {
  using enum Opcode;
  if (!frame.is_tile(tile)) return 0;
  const Op* op = frame.recipe(tile);
  if (op == nullptr || --budget < 0) return std::nullopt;
  if (op->code == Broadcast) {
    const ir::Shape& source = frame.shape(op->operands[0]);
    SmallVector<int32_t> axes = op->attributes.list(Attr::Axes);
    unsigned found = 0;
    for (size_t i = 0; i < source.size(); ++i) found |= source[i] > 1 ? 1U << axes[i] : 0;
    return found == 3 ? std::nullopt : std::optional(found);
  }
  if (op->code != Splat && op->code != Hint && op->code != Transpose && !has_trait(op->code, ir::Elementwise))
    return std::nullopt;
  unsigned found = 0;
  int varying = 0;
  for (Value operand : op->operands) {
    std::optional<unsigned> axes = separate_axes(frame, operand, budget);
    if (!axes) return std::nullopt;
    found |= *axes;
    varying += *axes != 0;
  }
  if (op->code == Transpose) return found >> 1 | (found & 1) << 1;
  constexpr Opcode sums[] = {Add, Sub, AddPtr, SExt, ZExt, Trunc, Bitcast, Hint};
  bool is_mask = frame.lane(tile).bits == 1;
  bool is_separate = is_mask ? op->code == And || op->code == Hint
                             : std::ranges::count(sums, op->code) != 0 || (op->code == Mul && varying == 1);
  return found != 3 || is_separate ? std::optional(found) : std::nullopt;
}

/// Whether a load's rows end in the midst of one of their first vectors, and it has an instruction for that. Other rows
/// are better off without masks, which make loads that miss the cache slower.
bool has_tiny_ragged_rows(const Frame& frame, const Op& access, int lanes) {
  constexpr int64_t longest = 64;
  if (access.code != Opcode::Load || !has_masked_access(frame.emitter.target(), frame.lane(access.result())))
    return false;
  Value limit = margin_along(frame.function, access.operands[1], vector_axis(frame.shape(access.result()))).bound.limit;
  int64_t length = limit ? constant_integer(frame.function, limit).value_or(0) : 0;
  return length < longest && length % lanes != 0;
}

}  // namespace

const Run::Access& Run::access(const Op& op) const { return *std::ranges::find(accesses, &op, &Access::op); }

Run measure_run(Frame& frame, std::span<const Op* const> accesses, const ir::Shape& shape, const Place& place,
                Reg row_end, int lanes, bool masks_lanes) {
  int axis = vector_axis(shape);
  Reg start = place[axis].start;
  Tracer tracer(frame, shape[axis], lanes);
  Run run{.length = row_end - start};
  Regs limits;
  int whole_repeats = 1;
  auto limit_to = [&](Reg limit) {
    if (!limit || std::ranges::count(limits, limit) != 0) return;
    limits.push_back(limit);
    run.length = minimum(run.length, limit);
  };
  for (const Op* op : accesses) {
    Run::Access access{.op = op};
    Place here = same_place(frame.emitter, place, shape, frame.shape(op->operands[0]));
    int64_t bytes = frame.lane(op->operands[2]).bits / 8;
    Found mask = tracer.trace(op->operands[1], here), pointer = tracer.trace(op->operands[0], here);
    bool is_dense = pointer && pointer->repeat == 1 && pointer->step_or_zero().constant() == bytes;
    if (masks_lanes && mask && is_dense && has_tiny_ragged_rows(frame, *op, lanes)) {
      // A masked load is slow if it lies on no page.
      limit_to(tracer.only_if(mask->first));
    } else if (mask) {
      access.mask = mask->first;
      limit_to(mask->limit);
    }
    if (pointer && pointer->repeat > 1) {
      if (op->code == Opcode::Load && access.mask && pointer->step.constant() == bytes) {
        access.step = pointer->step;
        access.repeat = pointer->repeat;
        access.origin = (pointer->first - udiv(start, access.repeat) * access.step).to(address_lane);
        limit_to(tighter(pointer->limit, tracer.only_if(equal(start & (access.repeat - 1), 0))));
        whole_repeats = std::max(whole_repeats, access.repeat);
      }
    } else if (pointer) {
      access.step = pointer->step_or_zero();
      access.is_dense = is_dense;
      // Under an irregular mask, only dense accesses have something better than a gather.
      if (access.mask || access.is_dense) {
        access.origin = (pointer->first - start * access.step).to(address_lane);
        limit_to(pointer->limit);
      }
      if (Found loaded = op->code == Opcode::Load && !pointer->step ? tracer.trace(op->result(), here) : Found()) {
        access.element = loaded->first;
        limit_to(loaded->limit);
      }
    }
    run.accesses.push_back(access);
  }
  run.length = run.length & -whole_repeats;
  return run;
}

PlainRow measure_plain_row(Frame& frame, std::span<const Op* const> accesses, const ir::Shape& shape,
                           const Place& start, Reg row_end, int lanes) {
  Run run = measure_run(frame, accesses, shape, start, row_end, lanes, true);
  Reg holds = equal(run.length, row_end);
  for (Run::Access& access : run.accesses)
    if (access.mask) holds = holds & std::exchange(access.mask, frame.emitter.boolean(true));
  run.length = row_end;
  return {run, holds};
}

/// If neither the first and the last row nor the first column wraps, no sum of a row's term and a column's does.
std::optional<Lattice> measure_lattice(Frame& frame, const Op& load) {
  int budget = 256;
  if (!separate_axes(frame, load.operands[0], budget) || !separate_axes(frame, load.operands[1], budget))
    return std::nullopt;
  Emitter& emitter = frame.emitter;
  const ir::Shape& shape = frame.shape(load.result());
  Lattice lattice{.holds = emitter.boolean(true)};
  for (auto [axis, across] : {std::pair(1, shape[0] - 1), {1, 0}, {0, 0}}) {
    Place edge(2, {emitter.index(across)});
    edge[axis] = {emitter.index(0), 1};
    Tracer tracer(frame, shape[axis], shape[axis]);
    Found pointer = tracer.trace(load.operands[0], edge), mask = tracer.trace(load.operands[1], edge);
    if (!pointer || !mask) return std::nullopt;
    lattice.holds = lattice.holds & mask->first;
    if (Reg limit = tighter(pointer->limit, mask->limit)) lattice.holds = lattice.holds & (limit >= shape[axis]);
    lattice.base = pointer->first.to(address_lane);
    lattice.steps[axis] = pointer->step_or_zero();
    lattice.repeats[axis] = pointer->step ? pointer->repeat : shape[axis];
  }
  return lattice;
}

}  // namespace tegula::cpu
