#include "cpu/dots/micro_kernel.h"

#include <algorithm>
#include <numeric>

#include "cpu/dots/margins.h"
#include "cpu/dots/packing.h"
#include "cpu/nest.h"
#include "llvm/conversions.h"
#include "support/bits.h"

namespace tegula::cpu {
namespace {

/// Per operand and block.
constexpr int64_t most_prefetches = 16;

class Product : Blocking {
 public:
  Product(Frame& frame, const ir::Op& op, const Buffer& result, const Terms& terms)
      : Blocking(frame, op),
        frame_(frame),
        emitter_(frame.emitter),
        op_(op),
        result_(result),
        terms_(terms),
        format_(frame.function.type(op.result()).element),
        full_blocks_(rows / block_rows) {
    // Few rows give too few sums to hide the latency, so they share with the last full block.
    if (int64_t rest = rows % block_rows;
        full_blocks_ > 1 && rest > 0 && rest <= block_rows / 3 && rows % 2 == 0 && block_rows % 2 == 0) {
      --full_blocks_;
      short_blocks_ = 2;
    }
  }

  void build() {
    forecasts_ = frame_.lookahead.claim_loads(op_.block, terms_.usual_count);
    auto observed = [&](int64_t extent, size_t from_end) {
      auto axis = static_cast<int>(result_.shape.size() - from_end);
      RowBound bound = observed_part(frame_.function, frame_.plan, op_, axis);
      return bound ? count_inside(frame_, extent, bound) : Reg();
    };
    observed_rows_ = observed(rows, 2);
    observed_columns_ = observed(columns, 1);
    int64_t width = panel_width();
    emitter_.count(result_.shape.size() == 3 ? result_.shape[0] : 1, 1, [&](Reg batch) {
      batch_ = batch;
      emitter_.count(columns / width, width, [&](Reg column) { multiply_panel(column, width); });
      if (int64_t rest = columns % width) multiply_panel(emitter_.index(columns - rest), rest);
    });
  }

 private:
  Place place(Reg row, Reg column, int64_t step) const {
    Place found{{row}, {column, lanes > 1 ? step : 0}};
    if (result_.shape.size() == 3) found.insert_at(0, {batch_});
    return found;
  }

  void prefetch_next_operands(Reg row, Reg column) const {
    int64_t panels = std::max<int64_t>(columns / panel_width(), 1);
    Reg part = udiv(column, panel_width()) * full_blocks_ + udiv(row, block_rows);
    for (const Lookahead::Forecast& forecast : forecasts_) prefetch_share(forecast, part, panels * full_blocks_);
    for (auto [address, bytes] : terms_.upcoming) {
      int64_t lines = ceil_div(bytes, panels * full_blocks_ * cache_line);
      Reg share = address.advanced(part * (lines * cache_line));
      for (int64_t line = 0; line < std::min(lines, most_prefetches); ++line)
        emitter_.prefetch(share.advanced(emitter_.index(line * cache_line)));
    }
  }

  void multiply_panel(Reg column, int64_t width) {
    emitter_.count(full_blocks_, block_rows, [&](Reg row) {
      if (width == std::min(panel_width(), columns)) prefetch_next_operands(row, column);
      multiply_if_observed(row, block_rows, column, width);
    });
    int64_t done = full_blocks_ * block_rows;
    if (auto height = static_cast<int>((rows - done) / short_blocks_))
      emitter_.count(short_blocks_, height, [&](Reg row) { multiply_if_observed(row + done, height, column, width); });
  }

  void multiply_if_observed(Reg row, int height, Reg column, int64_t width) {
    auto below = [](Reg position, Reg limit) { return limit ? position < limit : Reg(); };
    emitter_.when(both(below(row, observed_rows_), below(column, observed_columns_)),
                  [&] { multiply_block(row, height, column, width); });
  }

  Regs add_products(const Factors& factors, Reg row, Reg column, int vectors, const Regs& sums) {
    Reg zero = emitter_.index(0);
    auto [lhs, rhs] = factors;
    lhs.base = lhs.address(place(row, zero, 0));
    rhs.base = rhs.address(place(zero, column, 0));
    rhs.panel_width = 0;
    auto within = [&](Reg down, Reg across, int64_t step) {
      Place found = place(down, across, step);
      if (found.size() == 3) found[0].start = zero;
      return found;
    };
    auto* accumulate = multiplies_pairs ? multiply_add_pairs : multiply_add;
    int height = static_cast<int>(sums.size()) / vectors;
    auto step = [&](Reg k, Regs& partial) {
      Regs right;
      for (int v = 0; v < vectors; ++v) right.push_back(rhs.read(within(k, emitter_.index(v) * lanes, 1), lanes));
      for (int r = 0; r < height; ++r) {
        Reg left = lhs.read(within(emitter_.index(r), k, 0), 1).splat(lanes);
        for (int v = 0; v < vectors; ++v)
          partial[r * vectors + v] = accumulate(left, right[v], partial[r * vectors + v]);
      }
    };
    int64_t unroll = height == block_rows && vectors == block_vectors ? std::gcd(depth, block_vectors > 2 ? 2 : 4) : 1;
    Reg next_rows = lhs.address(within(emitter_.index(height), zero, 0));
    return emitter_.loop(zero, emitter_.index(depth), unroll, sums, [&](Reg k, Regs partial) {
      if (unroll > 1 && lhs.strides.back() == 1)
        emitter_.prefetch(next_rows.advanced(k * (int64_t{height} * lhs.element_bytes())), CacheLevel::First);
      for (int64_t i = 0; i < unroll; ++i) step(k + i, partial);
      return partial;
    });
  }

  /// The sums start at zero and meet the addend last, so that its loads overlap the products. Those of a shallow
  /// product start from it, so that they round alike whether or not several iterations are batched.
  void multiply_block(Reg row, int height, Reg column, int64_t width) {
    auto vectors = static_cast<int>(ceil_div(width, lanes));
    auto for_each_sum = [&](auto visit) {
      for (int i = 0; i < height * vectors; ++i) {
        int64_t first = int64_t{i % vectors} * lanes;
        Reg active = width - first < lanes ? emitter_.ramp(int_lane(32), lanes) < width - first : Reg();
        Cursor cursor(frame_, result_.shape, place(row + i / vectors, column + first, 1), lanes, active);
        visit(cursor, i);
      }
    };
    auto addend = [&](Cursor& cursor) { return to_sum_type(cursor.at(op_.operands[2], cursor.place()), format_); };
    bool is_shallow = depth < least_depth;
    for (int r = 0; r < height; ++r) emitter_.prefetch(result_.address(place(row + r, column, 0)), CacheLevel::First);
    Regs sums(static_cast<size_t>(height) * vectors, emitter_.constant(lane, 0).splat(lanes));
    if (is_shallow) for_each_sum([&](Cursor& cursor, int i) { sums[i] = addend(cursor).splat(lanes); });
    sums = emitter_.loop(emitter_.index(0), terms_.count, 1, sums, [&](Reg term, const Regs& partial) {
      return add_products(terms_.factors(term), row, column, vectors, partial);
    });
    for_each_sum([&](Cursor& cursor, int i) {
      Reg total = is_shallow ? sums[i] : addend(cursor) + sums[i];
      cursor.write(result_, is_float(format_) ? narrow(total, format_) : total.to(result_.lane));
    });
  }

  Frame& frame_;
  Emitter& emitter_;
  const ir::Op& op_;
  const Buffer& result_;
  const Terms& terms_;
  ir::Scalar format_;
  int64_t full_blocks_;
  int64_t short_blocks_ = 1;  ///< Share the other rows.
  Lookahead::Forecasts forecasts_;
  Reg batch_;
  Reg observed_rows_, observed_columns_;  ///< Absent if that is all.
};

}  // namespace

void multiply(Frame& frame, const ir::Op& dot, const Buffer& result, const Terms& terms) {
  Product(frame, dot, result, terms).build();
}

}  // namespace tegula::cpu
