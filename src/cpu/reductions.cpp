#include "cpu/reductions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

#include "analysis/combiners.h"
#include "cpu/nest.h"
#include "cpu/transpose.h"

namespace tegula::cpu {
namespace {

using ir::Attr;
using ir::Op;
using ir::Value;

/// A row of at least so many vectors is reduced in two chains, to hide the combiner's latency.
constexpr int long_row = 16;
/// Beside a row of more vectors than this, crossing its lanes costs little.
constexpr int longest_put_off = 32;

Regs each(const Regs& values, const std::function<Reg(Reg)>& change) {
  Regs changed;
  for (Reg value : values) changed.push_back(change(value));
  return changed;
}

Regs choose(Reg condition, const Regs& if_true, const Regs& if_false) {
  if (!condition) return if_true;
  Regs chosen;
  for (size_t i = 0; i < if_true.size(); ++i) chosen.push_back(select(condition, if_true[i], if_false[i]));
  return chosen;
}

/// What an op combines with any value to give that very value, if that is known. `zero` has its type.
Reg identity_of(const Op& combiner, Reg zero) {
  using enum ir::Opcode;
  bool is_float = zero.lane().kind == Lane::Float;
  int64_t least = INT64_MIN >> (64 - zero.lane().bits);
  switch (combiner.code) {
    case Add:
    case Or:
    case Xor:
    case UMax: return zero;
    case And:
    case UMin: return zero.like(-1);
    case SMax: return zero.like(least);
    case SMin: return zero.like(~least);
    case FAdd: return is_float && combiner.attributes.empty() ? zero.like_float(-0.0) : Reg();
    case FMax:
    case FMin: {
      double farthest = combiner.code == FMax ? -INFINITY : INFINITY;
      return is_float ? zero.like_float(combiner.get<bool>(Attr::PropagateNan) ? farthest : NAN) : Reg();
    }
    default: return {};
  }
}

/// A reduction or a scan. Unless its combiner has a known identity, a fold starts from its first element.
class Fold {
 public:
  Fold(Frame& frame, const Op& op, const InlineRegion& inline_region)
      : frame_(frame),
        op_(op),
        inline_region_(inline_region),
        shape_(frame.shape(op.operands[0])),
        axis_(op.get<int>(Attr::Axis)) {
    bool is_vector_code = std::ranges::all_of(frame.function.block(op.regions[0]).ops, [&](ir::OpId id) {
      ir::Opcode code = frame.function.op(id).code;
      return code == ir::Opcode::Constant || has_trait(code, ir::Elementwise | ir::Terminator);
    });
    // A row's first vector is always whole.
    auto extent = static_cast<unsigned>(shape_[vector_axis(shape_)]);
    lanes_ = is_vector_code ? std::min(frame.emitter.target().lanes, static_cast<int>(std::bit_floor(extent))) : 1;
    if (!is_vector_code || op.get<bool>(Attr::Reverse) || !frame.suits_pending(shape_, frame.tails.bound(op)))
      flush(frame);
    for (Value result : op.results) outputs_.push_back(frame.is_tile(result) ? frame.allocate(result) : Buffer());
  }

  void reduce() { is_along_rows() ? reduce_rows() : finish(reduce_across_rows()); }
  void scan() { finish(is_along_rows() ? scan_rows() : scan_across_rows()); }

 private:
  bool is_along_rows() const { return axis_ == vector_axis(shape_); }
  Reg is_first(const Cursor& cursor) const { return equal(cursor.place()[axis_].start, 0); }

  void finish(Nest nest) {
    nest.shape = shape_;
    nest.lanes = lanes_;
    nest.bound = frame_.tails.bound(op_);
    nest.inputs = op_.operands;
    build(frame_, nest);
    for (size_t i = 0; i < outputs_.size(); ++i) frame_.buffer(op_.results[i]) = outputs_[i];
  }

  Regs combine(Regs left, const Regs& right) const {
    left.append(right);
    return each(inline_region_(op_.regions[0], left), [&](Reg result) { return result.splat(right[0].lanes()); });
  }

  Regs zeros() const {
    Regs vectors;
    for (Value operand : op_.operands)
      vectors.push_back(frame_.emitter.constant(frame_.lane(operand), 0).splat(lanes_));
    return vectors;
  }

  /// Empty unless all are known.
  Regs identities() const {
    Regs vectors;
    for (const Op* combiner : analysis::plain_combiners(frame_.function, op_)) {
      Reg identity = identity_of(*combiner, frame_.emitter.constant(frame_.lane(combiner->result()), 0));
      if (!identity) return {};
      vectors.push_back(identity.splat(lanes_));
    }
    return vectors;
  }

  /// The elements themselves if they come first, else combined with what came before.
  Regs extend(const Cursor& cursor, const Regs& elements, const std::function<Regs()>& before) const {
    return frame_.emitter.branch(
        ~is_first(cursor), [&] { return combine(before(), elements); }, [&] { return elements; });
  }

  Regs read_outputs(const Cursor& cursor, const Place& place) const {
    Regs vectors;
    for (const Buffer& output : outputs_) vectors.push_back(output.read(place, lanes_, cursor.active()));
    return vectors;
  }

  void write_outputs(const Place& place, const Regs& values, Reg active) const {
    for (size_t i = 0; i < outputs_.size(); ++i) {
      if (outputs_[i]) {
        outputs_[i].write(place, values[i], active);
      } else {
        frame_.scalar(op_.results[i]) = values[i];
      }
    }
  }

  Place without_axis(Place place) const {
    place.erase_at(axis_);
    return place;
  }

  Reg observed_rows() const {
    if (shape_.size() != 2 || axis_ != 1 || op_.results.size() != 1) return {};
    Reg rows = count_observed(frame_, op_.result(), 0);
    return rows ? maximum(rows, rows.like(1)) : rows;
  }

  /// Combines the lower half of each stretch of `width` lanes with the upper. The results of `first` come first.
  Regs halved(const Regs& first, const Regs& second, int width) const {
    int half = width / 2, count = first[0].lanes() / (second.empty() ? 2 : 1);
    auto halves = [&](int start) {
      Regs found;
      for (size_t i = 0; i < first.size(); ++i)
        found.push_back(shuffle(first[i], second.empty() ? first[i] : second[i], count,
                                [&](int lane) { return lane / half * width + start + lane % half; }));
      return found;
    };
    Regs low = halves(0);
    return combine(low, halves(half));
  }

  /// Takes each row's partial results, and gives the totals of all in one vector. Each row's are combined in the same
  /// order however many there are.
  Regs totals_of_rows(std::vector<Regs> rows) const {
    for (int width = rows[0][0].lanes(); width > 1; width /= 2) {
      std::vector<Regs> next;
      for (size_t i = 0; i < rows.size(); i += 2)
        next.push_back(halved(rows[i], rows.size() > 1 ? rows[i + 1] : Regs(), width));
      rows = std::move(next);
    }
    return rows[0];
  }

  /// Adds to a sum that stopped early the rest of its row, all of which is like `last`.
  Reg with_tail(Reg total, Reg last) const {
    Reg skipped = frame_.emitter.index(shape_[axis_]) - row_length(frame_, shape_, frame_.tails.bound(op_));
    return select(skipped > 0, total + last * skipped.to(last.lane()), total);
  }

  /// Crossing lanes takes longer than a short row does. So such rows leave their partial results in the arena, and
  /// are finished several at a time.
  void reduce_rows() {
    int lanes = lanes_;
    if (lanes_ > 1 && shape_[axis_] >= long_row * lanes_) lanes_ *= 2;
    // A sum that stops early carries its latest elements too, the last of which stands for the rest of the row.
    const Op* combiner = frame_.tails.bound(op_) ? analysis::sole_combiner(frame_.function, op_) : nullptr;
    bool adds_tail = combiner && (combiner->code == ir::Opcode::Add || combiner->code == ir::Opcode::FAdd);
    auto rows = static_cast<int32_t>(ir::element_count(shape_) / shape_[axis_]);
    int together = std::gcd(rows, lanes);
    bool puts_off = together >= smallest_square && shape_[axis_] <= longest_put_off * lanes;
    std::vector<Buffer> partials;
    for (size_t i = 0; puts_off && i < outputs_.size() + size_t{adds_tail}; ++i)
      partials.push_back(frame_.arena.allocate(outputs_[i % outputs_.size()].lane,
                                               {rows, i < outputs_.size() ? lanes : 1}, frame_.position));

    Regs initial = shape_[axis_] > lanes_ ? identities() : Regs();
    bool has_identity = !initial.empty();
    if (!has_identity) initial = zeros();
    if (adds_tail) initial.push_back(initial[0]);
    auto step = [&](Cursor& cursor, Regs partial) {
      if (adds_tail) partial.pop_back();
      Regs elements = cursor.at(op_.operands);
      Regs next = has_identity ? combine(partial, elements) : extend(cursor, elements, [&] { return partial; });
      next = choose(cursor.active(), next, partial);
      if (adds_tail) next.append(elements);
      return next;
    };
    Reg zero = frame_.emitter.index(0), observed = observed_rows();
    auto end_row = [&](const Place& row, Reg index, Regs partial) {
      Reg last = partial.back().extract(lanes_ - 1);
      if (adds_tail) partial.pop_back();
      if (lanes_ > lanes) partial = halved(partial, {}, lanes_);
      if (puts_off) {
        if (adds_tail) partial.push_back(last);
        for (size_t i = 0; i < partial.size(); ++i) partials[i].write({{index}, {zero, 1}}, partial[i]);
        return;
      }
      Regs totals = totals_of_rows({partial});
      if (adds_tail) totals[0] = with_tail(totals[0], last);
      write_outputs(without_axis(row), totals, {});
    };
    finish({.rows = observed, .initial = initial, .step = step, .end_row = end_row});
    if (puts_off) finish_rows(partials, together, observed ? observed : zero.like(rows));
  }

  /// A buffer beyond those for the outputs holds each row's tail.
  void finish_rows(const std::vector<Buffer>& partials, int together, Reg rows) const {
    Reg zero = frame_.emitter.index(0);
    frame_.emitter.loop(zero, (rows + (together - 1)) & -together, together, {}, [&](Reg first, const Regs&) {
      std::vector<Regs> group(together);
      for (int row = 0; row < together; ++row)
        for (size_t i = 0; i < outputs_.size(); ++i)
          group[row].push_back(partials[i].read({{first + row}, {zero, 1}}, partials[i].shape[1]));
      Regs totals = totals_of_rows(std::move(group));
      if (partials.size() > outputs_.size())
        totals[0] = with_tail(totals[0], partials.back().read({{first, 1}, {zero}}, together));
      for (size_t i = 0; i < outputs_.size(); ++i)
        Buffer::dense(outputs_[i].base, outputs_[i].lane, {partials[i].shape[0]}).write({{first, 1}}, totals[i]);
      return Regs();
    });
  }

  /// Whether each row can be one step, whose totals stay in registers. A load would not: it might be masked anywhere.
  bool has_narrow_rows() const {
    ir::Values inputs = op_.operands;
    for (const Frame::Fill& fill : frame_.pending) inputs.push_back(fill.tile);
    Frame::Sources sources = frame_.sources(inputs);
    return shape_.size() == 2 && axis_ == 0 && lanes_ > 1 && std::has_single_bit(static_cast<unsigned>(shape_[1])) &&
           shape_[1] * std::ssize(outputs_) <= int64_t{lanes_} * frame_.emitter.target().registers / 8 &&
           sources.loads.empty() && sources.cost * (shape_[1] / lanes_) <= Plan::nest_budget / 2;
  }

  Nest reduce_narrow_rows() {
    lanes_ = shape_[1];
    Regs initial = identities();
    auto step = [this, has_identity = !initial.empty()](Cursor& cursor, const Regs& totals) {
      Regs elements = cursor.at(op_.operands);
      return has_identity ? combine(totals, elements) : extend(cursor, elements, [&] { return totals; });
    };
    auto end_tile = [this](const Regs& totals) { write_outputs({{frame_.emitter.index(0), 1}}, totals, {}); };
    return {.initial = initial.empty() ? zeros() : initial, .step = step, .end_tile = end_tile};
  }

  Nest reduce_across_rows() {
    if (has_narrow_rows()) return reduce_narrow_rows();
    return {.step = [this](Cursor& cursor, const Regs&) {
      Place place = without_axis(cursor.place());
      write_outputs(place, extend(cursor, cursor.at(op_.operands), [&] { return read_outputs(cursor, place); }),
                    cursor.active());
      return Regs();
    }};
  }

  /// Loops always count up; a reversed scan reads and writes from the other end.
  Place directed(Place place) const {
    if (op_.get<bool>(Attr::Reverse))
      place[axis_] = {frame_.emitter.index(shape_[axis_] - 1) - place[axis_].start, -place[axis_].step};
    return place;
  }

  Regs scan_inputs(Cursor& cursor) const {
    Place place = directed(cursor.place());
    Regs vectors;
    for (Value operand : op_.operands) vectors.push_back(cursor.at(operand, place));
    return vectors;
  }

  Nest scan_rows() {
    auto step = [this](Cursor& cursor, const Regs& total) {
      Regs prefixes = scan_inputs(cursor);
      for (int reach = 1; reach < lanes_; reach *= 2) {
        // The upper half of each group of lanes takes in the last lane of the lower half.
        auto lower_total = [&](int i) { return (i & -2 * reach) + reach - 1; };
        Regs earlier = each(prefixes, [&](Reg vector) { return shuffle(vector, vector, lanes_, lower_total); });
        Reg is_upper = unequal(frame_.emitter.ramp(int_lane(32), lanes_) & reach, 0);
        prefixes = choose(is_upper, combine(earlier, prefixes), prefixes);
      }
      prefixes = extend(cursor, prefixes, [&] { return total; });
      write_outputs(directed(cursor.place()), prefixes, cursor.active());
      return each(prefixes, [&](Reg vector) { return vector.extract(lanes_ - 1).splat(lanes_); });
    };
    return {.initial = zeros(), .step = step};
  }

  Nest scan_across_rows() {
    return {.step = [this](Cursor& cursor, const Regs&) {
      auto previous = [&] {
        Place place = cursor.place();
        place[axis_].start = place[axis_].start - 1;
        return read_outputs(cursor, directed(place));
      };
      Regs prefixes = extend(cursor, scan_inputs(cursor), previous);
      write_outputs(directed(cursor.place()), prefixes, cursor.active());
      return Regs();
    }};
  }

  Frame& frame_;
  const Op& op_;
  const InlineRegion& inline_region_;
  const ir::Shape& shape_;
  int axis_;
  int lanes_ = 1;
  std::vector<Buffer> outputs_;
};

}  // namespace

void lower_reduce(Frame& frame, const Op& op, const InlineRegion& inline_region) {
  Fold(frame, op, inline_region).reduce();
}

void lower_scan(Frame& frame, const Op& op, const InlineRegion& inline_region) {
  Fold(frame, op, inline_region).scan();
}

void lower_histogram(Frame& frame, const Op& op) {
  Buffer counts = frame.allocate(op.result());
  Reg zero = frame.emitter.constant(counts.lane, 0);
  auto clear = [&](Cursor& cursor, const Regs&) { return cursor.write(counts, zero.splat(cursor.lanes())), Regs(); };
  build(frame, {.shape = counts.shape, .step = clear});
  auto count = [&](Cursor& cursor) {
    Regs in = cursor.at(op.operands);
    frame.emitter.when(in[1] & compare(ir::Compare::ULt, in[0], zero.like(counts.shape[0])), [&] {
      Place bin{{in[0].to_int(64)}};
      counts.write(bin, counts.read(bin, 1) + 1);
    });
  };
  for_each_vector(frame, op.operands, count, 1);
  frame.buffer(op.result()) = counts;
}

}  // namespace tegula::cpu
