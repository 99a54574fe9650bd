// How often a `range` runs: as often as Python's would, however far apart its bounds are. The count takes the shortest
// form that cannot wrap. analysis/loop_limits.h reads the range back out of each of them.

#include <algorithm>

#include "frontend/typing/kernel_builder.h"
#include "ir/interval.h"

namespace tegula::frontend {
namespace {

using ir::Compare;
using ir::Interval;
using ir::Opcode;

/// What the last few ops behind an integer say of it, read as signed. No analysis can run on a half-built function.
Interval evident_range(const ir::Function& function, ir::Value value, int depth = 6) {
  if (auto number = constant_integer(function, value)) return Interval::of(*number);
  int width = bit_width(function.type(value).element);
  const ir::Op* op = function.definition(value);
  if (!op || depth == 0 || width == 1) return Interval::of_width(width);
  auto in = [&](size_t operand) { return evident_range(function, op->operands[operand], depth - 1); };
  switch (op->code) {
    case Opcode::ProgramId: return {0, INT32_MAX - 1};
    case Opcode::NumPrograms: return {1, INT32_MAX};
    case Opcode::Hint:
    case Opcode::SExt: return in(0);
    case Opcode::ZExt: return {0, (int64_t{1} << bit_width(function.type(op->operands[0]).element)) - 1};
    case Opcode::Add: return (in(0) + in(1)).wrapped(width);
    case Opcode::Sub: return (in(0) - in(1)).wrapped(width);
    case Opcode::Mul: return (in(0) * in(1)).wrapped(width);
    case Opcode::SDiv: return (in(0) / in(1)).wrapped(width);
    case Opcode::SMin: return minimum(in(0), in(1));
    case Opcode::SMax: return maximum(in(0), in(1));
    default: return Interval::of_width(width);
  }
}

/// An integer of the counter's width, and the numbers that it may stand for.
struct Bounded {
  ir::Value value;
  Int128 least;
  Int128 most;

  bool may_be_negative() const { return least < 0; }
  bool needs_all_64_bits() const { return most > INT64_MAX; }
};

/// The way from one bound up to the other.
struct Stretch {
  ir::Value is_ahead;
  ir::Value inside;  ///< If it is ahead, one less than its length, unsigned.
  Int128 longest;
};

class Counter {
 public:
  Counter(KernelBuilder& builder, DType dtype)
      : builder_(builder), ir_(builder.ir), dtype_(dtype), all_(Interval::of_width(dtype.bits())) {}

  ir::Value count(Tensor start, Tensor end, Tensor step) {
    Bounded from = bounded(start), to = bounded(end), stride = bounded(step);
    if (!stride.may_be_negative()) return count_up(from, to, stride);
    ir::Value backward = ir_.sub(constant(0), stride.value);
    if (stride.most <= 0) return count_up(to, from, {backward, -stride.most, -stride.least});

    ir::Value is_down = ir_.compare(Compare::Lt, stride.value, constant(0));
    Stretch down = stretch(to, from), up = stretch(from, to);
    return steps_over({ir_.select(is_down, down.is_ahead, up.is_ahead), ir_.select(is_down, down.inside, up.inside),
                       std::max(down.longest, up.longest)},
                      {ir_.select(is_down, backward, stride.value), 0, std::max(-stride.least, stride.most)});
  }

 private:
  ir::Value constant(int64_t number) { return ir_.integer(dtype_.scalar(), number); }

  Bounded bounded(Tensor bound) {
    ir::Value value = builder_.cast(bound, dtype_).value;
    if (std::optional<Number> known = builder_.known_value(bound)) return {value, known->integer, known->integer};
    Interval range = evident_range(ir_.function(), value);
    if (bound.dtype == uint64 && range.least < 0) return {value, 0, UINT64_MAX};
    return {value, range.least, range.most};
  }

  ir::Value count_up(const Bounded& low, const Bounded& high, const Bounded& size) {
    bool is_fixed = size.least == size.most && size.least > 0 && size.most <= all_.most;
    ir::Value distance = ir_.sub(high.value, low.value);
    Int128 shortest = high.least - low.most, longest = high.most - low.least;
    // `range(x, x + 128)` is that long, as it is in Python, where the sum cannot wrap.
    if (auto known = constant_integer(ir_.function(), distance); known && low.least != low.most)
      shortest = longest = *known;
    if (is_fixed && shortest >= all_.least && longest + size.most - 1 <= all_.most)
      return ir_.apply(Opcode::SDiv, {ir_.add(distance, ir_.apply_constant(Opcode::Sub, size.value, 1)), size.value});
    if (is_fixed && size.most == 1 && dtype_ == int32 && longest > all_.most) {
      ir::Value last = ir_.resize(high.value, ir::Scalar::I64);
      return ir_.sub(last, ir_.resize(low.value, ir::Scalar::I64));
    }
    return steps_over(stretch(low, high), size);
  }

  Stretch stretch(const Bounded& low, const Bounded& high) {
    bool is_unsigned = low.needs_all_64_bits() || high.needs_all_64_bits();
    Stretch way{ir_.compare(is_unsigned ? Compare::ULt : Compare::Lt, low.value, high.value),
                ir_.apply_constant(Opcode::Sub, ir_.sub(high.value, low.value), 1), high.most - low.least};
    if (is_unsigned && high.may_be_negative())
      way.is_ahead = ir_.apply(Opcode::And, {way.is_ahead, ir_.compare(Compare::Ge, high.value, constant(0))});
    if (is_unsigned && low.may_be_negative()) {
      // It ends where it has passed every value of the index's type.
      ir::Value is_negative = ir_.compare(Compare::Lt, low.value, constant(0));
      ir::Value carries = ir_.apply(Opcode::And, {is_negative, ir_.compare(Compare::ULt, way.inside, high.value)});
      way.is_ahead = ir_.apply(Opcode::Or, {way.is_ahead, is_negative});
      way.inside = ir_.select(carries, constant(-1), way.inside);
    }
    return way;
  }

  ir::Value steps_over(const Stretch& way, const Bounded& size) {
    // A signed quotient tells the analyses that the index stays in its type.
    bool is_signed = size.least == size.most && size.most <= all_.most && way.longest - 1 <= all_.most;
    ir::Value steps = ir_.apply(is_signed ? Opcode::SDiv : Opcode::UDiv, {way.inside, size.value});
    ir::Value runs = way.is_ahead;
    if (size.least == 0) runs = ir_.apply(Opcode::And, {runs, ir_.compare(Compare::Ne, size.value, constant(0))});

    bool is_long = (way.longest - 1) / std::max<Int128>(size.least, 1) >= all_.most;
    if (is_long) steps = ir_.resize(steps, ir::Scalar::I64, false);
    if (way.longest > UINT64_MAX) steps = ir_.apply_constant(Opcode::UMin, steps, INT64_MAX);
    ir::Value count = ir_.select(runs, ir_.apply_constant(Opcode::Add, steps, 1), ir_.integer(ir_.type(steps), 0));
    // No loop lives to see its 2^63rd iteration.
    return is_long && dtype_ == int64 ? ir_.apply_constant(Opcode::UMin, count, INT64_MAX) : count;
  }

  KernelBuilder& builder_;
  ir::Builder& ir_;
  DType dtype_;
  Interval all_;
};

}  // namespace

Iterations KernelBuilder::iterations(const Operand& start, const Operand& end, const Operand& step) {
  Tensor bounds[] = {tensor(start), tensor(end), tensor(step)};
  DType dtype = bounds[0].dtype;
  for (Tensor& bound : bounds) {
    if (!bound.dtype.is_integer() || ir::element_count(shape(bound)) != 1)
      reject("the bounds and step of a range must be integer scalars, not ", describe(bound));
    bound = reshape(bound, {});
    dtype = promote_integers(dtype, bound.dtype);
  }
  std::optional<Number> known_step = known_value(bounds[2]);
  if (known_step && !known_step->truth()) reject("the step of a range must not be zero");

  ir::Value count =
      Counter(*this, dtype.bits() == 64 || dtype == uint32 ? int64 : int32).count(bounds[0], bounds[1], bounds[2]);
  return {cast(bounds[0], dtype), cast(bounds[2], dtype), count};
}

Tensor KernelBuilder::iteration(const Iterations& range, ir::Value index) {
  ir::Value steps = ir.resize(index, range.start.dtype.scalar());
  return {ir.add(range.start.value, ir.mul(steps, range.step.value)), range.start.dtype};
}

}  // namespace tegula::frontend
