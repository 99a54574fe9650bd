#include "cpu/dot.h"

#include <algorithm>

#include "cpu/conversions.h"
#include "cpu/nest.h"
#include "support/bits.h"

namespace tegula::cpu {
namespace {

using ir::Attr;
using ir::Scalar;
using ir::Value;

/// More rows than this add code, but no speed.
constexpr int most_rows = 8;

/// Views a buffer of 16-bit elements, adjacent along an axis of even extent, as one of 32-bit elements.
Buffer as_pairs(Buffer buffer, size_t axis) {
  buffer.lane = int_lane(32);
  buffer.shape[axis] /= 2;
  for (int64_t& stride : buffer.strides) stride /= 2;
  buffer.strides[axis] = 1;
  return buffer;
}

class Product {
 public:
  Product(Frame& frame, const ir::Op& op, const Buffer& result)
      : frame_(frame),
        emitter_(frame.emitter),
        op_(op),
        result_(result),
        format_(frame.function.type(op.result()).element) {
    size_t rank = result.shape.size();
    rows_ = result.shape[rank - 2];
    columns_ = result.shape[rank - 1];
    depth_ = frame.shape(op.operands[0])[rank - 1];
    lane_ = {is_float(format_) ? Lane::Float : Lane::Integer, std::max(32, bit_width(format_))};

    const Target& target = emitter_.target();
    lanes_ = static_cast<int>(std::min<int64_t>(target.lanes * 32 / lane_.bits, next_power_of_two(columns_)));
    block_vectors_ =
        static_cast<int>(std::min<int64_t>(target.registers / 8, next_power_of_two(ceil_div(columns_, lanes_))));
    // The registers hold the sums, a row of the panel, and two values in passing.
    block_rows_ = std::min((target.registers - block_vectors_ - 2) / block_vectors_, most_rows);
    auto is_bf16 = [&](int operand) { return frame.function.type(op.operands[operand]).element == Scalar::BF16; };
    multiplies_pairs_ = target.has_bf16_dot && is_bf16(0) && is_bf16(1) && lanes_ == target.lanes && depth_ % 2 == 0;
  }

  void build() {
    if (multiplies_pairs_) {
      prepare_pairs();
    } else {
      lhs_ = prepare_lhs();
      rhs_ = prepare_rhs();
    }
    forecasts_ = frame_.lookahead.claim_loads(op_.block);
    int64_t width = panel_width();
    emitter_.count(result_.shape.size() == 3 ? result_.shape[0] : 1, 1, [&](Reg batch) {
      batch_ = batch;
      emitter_.count(columns_ / width, width, [&](Reg column) { multiply_panel(column, width); });
      if (int64_t rest = columns_ % width) multiply_panel(emitter_.index(columns_ - rest), rest);
    });
  }

 private:
  int64_t panel_width() const { return int64_t{block_vectors_} * lanes_; }

  Reg to_sum_type(Value source, Reg vector, bool is_unsigned = false) const {
    Scalar format = frame_.function.type(source).element;
    return is_float(format) ? widen(vector, format).to(lane_) : vector.to(lane_, !is_unsigned);
  }

  Buffer scratch(Lane lane, const ir::Shape& shape) {
    return frame_.arena.allocate(lane, shape, frame_.plan.position(op_));
  }

  Buffer packed(Buffer buffer, Value operand, Attr is_unsigned) {
    fill(frame_, buffer, operand, [&](Reg vector) { return to_sum_type(operand, vector, op_.get<bool>(is_unsigned)); });
    return buffer;
  }

  /// The left operand is read one element at a time, so any strides will do.
  Buffer prepare_lhs() {
    Value operand = op_.operands[0];
    if (Buffer view = view_of(frame_, operand); view && view.lane == lane_) return view;
    return packed(scratch(lane_, frame_.shape(operand)), operand, Attr::LhsUnsigned);
  }

  /// The right operand is cut into panels, so that the micro-kernel reads it from front to back.
  Buffer allocate_panels(Lane lane, ir::Shape shape) {
    if (columns_ <= panel_width()) return scratch(lane, shape);
    shape.back() = static_cast<int32_t>(panel_width());
    Buffer panels = Buffer::dense({}, lane, shape);
    panels.shape.back() = static_cast<int32_t>(columns_);
    panels.panel_width = panel_width();
    panels.panel_stride = ir::element_count(shape);
    int64_t bytes = ceil_div(columns_, panel_width()) * panels.panel_stride * panels.element_bytes();
    panels.base = frame_.arena.allocate(bytes, frame_.plan.position(op_));
    return panels;
  }

  Buffer prepare_rhs() {
    Value operand = op_.operands[1];
    if (const Buffer& stored = frame_.buffer(operand); stored && stored.lane == lane_ && columns_ <= panel_width())
      return stored;
    return packed(allocate_panels(lane_, frame_.shape(operand)), operand, Attr::RhsUnsigned);
  }

  /// The operand as it is, in a buffer whose adjacent elements lie along one of the last `axes` axes.
  Buffer unconverted(Value operand, size_t axes) {
    Buffer view = view_of(frame_, operand);
    if (view && std::ranges::count(view.strides.from(view.strides.size() - axes), 1) != 0) return view;
    Buffer buffer = scratch(frame_.lane(operand), frame_.shape(operand));
    fill(frame_, buffer, operand, [](Reg vector) { return vector; });
    return buffer;
  }

  /// For the bf16 instruction, each i32 holds two elements that are neighbours along K.
  void prepare_pairs() {
    size_t last = result_.shape.size() - 1;
    lhs_ = as_pairs(unconverted(op_.operands[0], 1), last);
    Buffer source = unconverted(op_.operands[1], 2);
    ir::Shape shape = source.shape;
    shape[last - 1] /= 2;
    rhs_ = allocate_panels(lhs_.lane, shape);
    depth_ /= 2;
    if (source.strides[last - 1] == 1) return copy(frame_, rhs_, as_pairs(source, last - 1));
    auto interleave = [&](Cursor& cursor, const Regs&) {
      auto row = [&](int parity) {
        Place place = cursor.place();
        place[last - 1].start = place[last - 1].start * 2 + parity;
        return source.read(place, cursor.lanes(), cursor.active()).to(rhs_.lane, false);
      };
      Reg even = row(0);
      cursor.write(rhs_, even | row(1) << 16);
      return Regs();
    };
    cpu::build(frame_, {.shape = shape, .step = interleave});
  }

  Place place(Reg row, Reg column, int64_t step) const {
    Place found{{row}, {column, lanes_ > 1 ? step : 0}};
    if (result_.shape.size() == 3) found.insert_at(0, {batch_});
    return found;
  }

  void prefetch_next_operands(Reg row, Reg column) const {
    int64_t blocks = rows_ / block_rows_, panels = std::max<int64_t>(columns_ / panel_width(), 1);
    Reg part = udiv(column, panel_width()) * blocks + udiv(row, block_rows_);
    for (const Lookahead::Forecast& forecast : forecasts_) prefetch_share(forecast, part, panels * blocks);
  }

  void multiply_panel(Reg column, int64_t width) {
    emitter_.count(rows_ / block_rows_, block_rows_, [&](Reg row) {
      if (width == std::min(panel_width(), columns_)) prefetch_next_operands(row, column);
      multiply_block(row, block_rows_, column, width);
    });
    if (int rest = static_cast<int>(rows_ % block_rows_))
      multiply_block(emitter_.index(rows_ - rest), rest, column, width);
  }

  /// The sums start at zero and meet the addend last, so that its loads overlap the products.
  void multiply_block(Reg row, int height, Reg column, int64_t width) {
    auto vectors = static_cast<int>(ceil_div(width, lanes_));
    Reg zero = emitter_.index(0);
    Buffer lhs = lhs_, rhs = rhs_;
    lhs.base = lhs_.address(place(row, zero, 0));
    rhs.base = rhs_.address(place(zero, column, 0));
    rhs.panel_width = 0;
    auto within = [&](Reg down, Reg across, int64_t step) {
      Place found = place(down, across, step);
      if (found.size() == 3) found[0].start = zero;
      return found;
    };

    auto* accumulate = multiplies_pairs_ ? multiply_add_pairs : multiply_add;
    Regs zeros(static_cast<size_t>(height) * vectors, emitter_.constant(lane_, 0).splat(lanes_));
    Regs sums = emitter_.loop(zero, emitter_.index(depth_), 1, zeros, [&](Reg k, Regs partial) {
      Regs right;
      for (int v = 0; v < vectors; ++v) right.push_back(rhs.read(within(k, emitter_.index(v) * lanes_, 1), lanes_));
      for (int r = 0; r < height; ++r) {
        Reg left = lhs.read(within(emitter_.index(r), k, 0), 1).splat(lanes_);
        for (int v = 0; v < vectors; ++v)
          partial[r * vectors + v] = accumulate(left, right[v], partial[r * vectors + v]);
      }
      return partial;
    });

    for (int r = 0; r < height; ++r) {
      for (int v = 0; v < vectors; ++v) {
        int64_t first = int64_t{v} * lanes_;
        Reg active = width - first < lanes_ ? emitter_.ramp(int_lane(32), lanes_) < width - first : Reg();
        Cursor cursor(frame_, result_.shape, place(row + r, column + first, 1), lanes_, active);
        Reg total = fusable_sum(to_sum_type(op_.operands[2], cursor.at(op_.operands[2], cursor.place())),
                                sums[r * vectors + v]);
        cursor.write(result_, is_float(format_) ? narrow(total, format_) : total.to(result_.lane));
      }
    }
  }

  Reg fusable_sum(Reg lhs, Reg rhs) const {
    return is_float(format_) && frame_.fp_fusion ? fusable(lhs + rhs) : lhs + rhs;
  }

  Frame& frame_;
  Emitter& emitter_;
  const ir::Op& op_;
  const Buffer& result_;
  Scalar format_;
  Lane lane_;  ///< Of the sums.
  int64_t rows_, columns_, depth_;
  int lanes_, block_vectors_, block_rows_;
  bool multiplies_pairs_;
  Buffer lhs_, rhs_;
  Lookahead::Forecasts forecasts_;
  Reg batch_;
};

}  // namespace

void lower_dot(Frame& frame, const ir::Op& op, const Buffer& result) { Product(frame, op, result).build(); }

}  // namespace tegula::cpu
