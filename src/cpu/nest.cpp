#include "cpu/nest.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "cpu/transpose.h"
#include "llvm/vector_memory.h"
#include "support/bits.h"

namespace tegula::cpu {
namespace {

/// In rows of up to so many vectors, finding the runs would be much of the work.
constexpr int short_row = 32;
/// As `own_cost` counts it: some thirty operations on floats.
constexpr int long_computation = 1000;
/// The bytes by which the prefetches of gathered rows lead their loads.
constexpr int64_t gathered_ahead = 4096;

Reg unchanged(Reg vector) { return vector; }

class NestBuilder {
 public:
  NestBuilder(Frame& frame, const Nest& nest)
      : frame_(frame),
        emitter_(frame.emitter),
        nest_(nest),
        fills_(std::exchange(frame.pending, {})),
        axis_(vector_axis(nest.shape)),
        extent_(axis_ < 0 ? 1 : nest.shape[axis_]),
        lanes_(nest.lanes != 0
                   ? nest.lanes
                   : static_cast<int>(std::min<int64_t>(emitter_.target().lanes, next_power_of_two(extent_)))) {
    end_ = row_length(frame, nest.shape, nest.bound);
    ir::Values inputs = nest.inputs;
    for (const Frame::Fill& fill : fills_) inputs.push_back(fill.tile);
    Frame::Sources sources = frame.sources(inputs);
    accesses_ = sources.loads;
    if (nest.store) accesses_.push_back(nest.store);
    if (nest.lanes == 0 && gains_from_two_vectors(sources.cost)) lanes_ *= 2;
  }

  void build() {
    if (lanes_ > 1) {
      forecasts_ = accesses_.empty() ? frame_.lookahead.claim_accesses(frame_.block, nest_.shape)
                                     : frame_.lookahead.claim_next_tiles(frame_.block, accesses_);
    }
    ir::Shape rows = nest_.shape;
    if (axis_ >= 0) rows[axis_] = 1;
    auto walk_row = [&](Reg index, const Regs& from_above) {
      row_ = place_of(rows, index);
      row_index_ = index;
      initial_ = nest_.end_tile ? from_above : nest_.initial;
      if (!accesses_.empty()) translate_pages_early();
      for (const ir::Op* access : accesses_) prefetch_gathered_row(*access);
      Regs carried = accesses_.empty() || lanes_ == 1 || extent_ < lanes_ ? plain_row() : row_with_accesses();
      if (nest_.end_row) nest_.end_row(row_, index, carried);
      return nest_.end_tile ? carried : Regs();
    };
    Reg needed = needed_rows();
    Regs last = emitter_.loop(emitter_.index(0), needed ? needed : emitter_.index(ir::element_count(rows)), 1,
                              nest_.end_tile ? nest_.initial : Regs(), walk_row);
    if (nest_.end_tile) nest_.end_tile(last);
    for (const Frame::Fill& fill : fills_) frame_.buffer(fill.tile) = fill.buffer;
  }

 private:
  /// A processor looks too few instructions ahead to overlap the steps of a long computation, such as that of random
  /// numbers, unless each step has two vectors. But those must not cross the end of a run more often.
  bool gains_from_two_vectors(int cost) const {
    auto has_long_runs = [&](const ir::Op* access) {
      return frame_.facts(access->operands[0]).axes[vector_axis(frame_.shape(access->operands[0]))].run >=
             int64_t{2} * lanes_;
    };
    return cost >= long_computation && cost <= Plan::nest_budget / 2 && emitter_.target().registers >= 32 &&
           extent_ % (int64_t{2} * lanes_) == 0 && std::ranges::all_of(accesses_, has_long_runs);
  }

  /// Absent for all.
  Reg needed_rows() const {
    if (nest_.shape.size() != 2 || axis_ != 1) return {};
    if (fills_.empty()) return nest_.rows;
    if (nest_.step && !nest_.rows) return {};
    Margin margin = known_margin(frame_, fills_[0].tile, 0);
    auto shares_it = [&](const Frame::Fill& fill) { return known_margin(frame_, fill.tile, 0) == margin; };
    if (!margin || !std::ranges::all_of(fills_, shares_it)) return {};
    return maximum(count_observed(frame_, fills_[0].tile, 0), nest_.rows ? nest_.rows : emitter_.index(1));
  }

  Place place_at(Reg column) const {
    Place place = row_;
    if (axis_ >= 0) place[axis_] = {column, lanes_ > 1 ? 1 : 0};
    return place;
  }

  /// Short rows tend to lie on a page each. Asking for one line a tile sooner finds the page before the rest need it.
  void translate_pages_early() const {
    for (const Lookahead::Forecast& forecast : forecasts_)
      if (forecast.row_bytes > cache_line) emitter_.prefetch(forecast.row(row_index_).advanced(forecast.advance));
  }

  /// Rows that a table picks follow no pattern, but the table says where those further down the tile lie.
  void prefetch_gathered_row(const ir::Op& access) const {
    ir::Value pointers = access.operands[0];
    int64_t row_bytes = extent_ * byte_width(frame_.function.type(access.operands[2]).element),
            ahead = gathered_ahead / row_bytes;
    bool has_rows =
        nest_.shape.size() == 2 && axis_ == 1 && frame_.shape(pointers) == nest_.shape && row_bytes >= cache_line;
    if (!has_rows || access.code != ir::Opcode::Load || ahead == 0 || ahead >= nest_.shape[0]) return;
    Frame::Sources sources = frame_.sources({&pointers, 1});
    auto is_column = [&](ir::Value tile) { return ir::element_count(frame_.shape(tile)) == nest_.shape[0]; };
    if (!sources.loads.empty() || sources.stored.empty() || !std::ranges::all_of(sources.stored, is_column)) return;
    Place place{{minimum(row_index_ + ahead, emitter_.index(nest_.shape[0] - 1))}, {emitter_.index(0)}};
    Reg row = Cursor(frame_, nest_.shape, place, 1).at(pointers).to(address_lane);
    for (int64_t offset = 0; offset < row_bytes; offset += cache_line)
      emitter_.prefetch(row.advanced(emitter_.index(offset)));
  }

  Reg lanes_inside(Reg column) const {
    if (extent_ % lanes_ == 0 && !nest_.store) return {};
    return emitter_.ramp(int_lane(32), lanes_) < (end_ - column).to_int(32);
  }

  Regs step(Reg column, const Regs& carried, Reg active, const Run* run) {
    for (const Lookahead::Forecast& forecast : forecasts_) {
      Reg offset_in_row = forecast.row_bytes >= extent_ ? column * (forecast.row_bytes / extent_)
                                                        : udiv(column, extent_ / forecast.row_bytes);
      Reg ahead = forecast.row(row_index_).advanced(offset_in_row);
      for (int64_t offset = 0; offset * extent_ < lanes_ * forecast.row_bytes; offset += cache_line)
        emitter_.prefetch(ahead.advanced(emitter_.index(offset)));
    }
    Cursor cursor(frame_, nest_.shape, place_at(column), lanes_, active, run);
    if (!nest_.store && axis_ >= 0) cursor.assume_aligned();
    for (const Frame::Fill& fill : fills_) cursor.write(fill.buffer, cursor.at(fill.tile));
    return nest_.step ? nest_.step(cursor, carried) : carried;
  }

  Regs whole_vectors(Reg first, Reg end, const Regs& initial, const Run* run) {
    return emitter_.loop(first, end, lanes_, initial,
                         [&](Reg column, const Regs& carried) { return step(column, carried, {}, run); });
  }

  Regs plain_row() {
    Reg end = end_ & -lanes_;
    Regs carried = extent_ >= lanes_ ? whole_vectors(emitter_.index(0), end, initial_, nullptr) : initial_;
    return extent_ % lanes_ == 0 ? carried : step(end, carried, lanes_inside(end), nullptr);
  }

  /// Notes where the accesses go, and decides whether the store bypasses the caches.
  void begin(Run& run, Reg first) {
    for (const Run::Access& access : run.accesses) {
      if (!access.origin || (!access.is_dense && access.repeat == 1)) continue;
      Reg wanted = access.origin;
      if (access.op == nest_.store && nest_.may_stream && access.mask && lanes_ * *access.step.constant() >= 16) {
        // Only whole cache lines gain from it.
        Reg ends = access.origin.advanced(first * access.step).to_int(64) | (run.length * access.step);
        run.streams = nest_.may_stream & equal(ends & (cache_line - 1), 0);
        wanted = select(run.streams, frame_.lookahead.idle_address(), wanted);
      }
      frame_.lookahead.note(*access.op, row_index_, wanted);
    }
  }

  /// The last vector may overlap the one before, which stores the same values again.
  void store_run(Run& run, Reg first) {
    begin(run, first);
    Reg last = first + run.length - lanes_, end = first + ((run.length + (lanes_ - 1)) & -lanes_);
    emitter_.loop(first, end, lanes_, {},
                  [&](Reg column, const Regs&) { return step(minimum(column, last), {}, {}, &run); });
  }

  /// Short rows have code of their own for the usual case: one run, with nothing masked off. Most of that test does
  /// not depend on the row, and leaves the loop.
  Regs row_with_accesses() {
    bool is_only_row = ir::element_count(nest_.shape) == extent_;
    if (is_only_row || extent_ > short_row * lanes_ || extent_ % lanes_ != 0) return row_in_runs();
    Reg zero = emitter_.index(0);
    PlainRow row = measure_plain_row(frame_, accesses_, nest_.shape, place_at(zero), end_, lanes_);
    return emitter_.branch(
        row.holds, [&] { return begin(row.run, zero), whole_vectors(zero, end_, initial_, &row.run); },
        [&] { return row_in_runs(); });
  }

  /// Each turn takes a run, or the whole vectors of one, or else one vector in the general way.
  Regs row_in_runs() {
    Regs initial = initial_;
    initial.push_back(emitter_.index(0));
    Regs state = emitter_.repeat(initial, [&](Regs carried) {
      Reg column = carried.back();
      carried.pop_back();
      Run run = measure_run(frame_, accesses_, nest_.shape, place_at(column), end_, lanes_);
      auto then_at = [](Regs values, Reg next) { return values.push_back(next), values; };
      Regs next = emitter_.branch(
          run.length >= lanes_,
          [&] {
            if (nest_.store) {
              emitter_.when(run.access(*nest_.store).mask, [&] { store_run(run, column); });
              return Regs{column + run.length};
            }
            begin(run, column);
            Reg end = column + (run.length & -lanes_);
            return then_at(whole_vectors(column, end, carried, &run), end);
          },
          [&] { return then_at(step(column, carried, lanes_inside(column), nullptr), column + lanes_); });
      next.push_back(next.back() < end_);
      return next;
    });
    state.pop_back();
    return state;
  }

  Frame& frame_;
  Emitter& emitter_;
  const Nest& nest_;
  std::vector<Frame::Fill> fills_;
  int axis_;
  int64_t extent_;
  int lanes_;
  Reg end_;
  SmallVector<const ir::Op*> accesses_;
  Lookahead::Forecasts forecasts_;
  Place row_;
  Reg row_index_;
  Regs initial_;  ///< What the row starts with.
};

void copy(Frame& frame, const Buffer& to, const Buffer& from, const Convert& convert,
          const std::function<Lookahead::Forecasts()>& claim_forecasts) {
  if (copy_by_transposing(to, from, convert, claim_forecasts)) return;
  // A narrow last axis would waste most lanes.
  int last = vector_axis(to.shape), longest = static_cast<int>(std::ranges::max_element(to.shape) - to.shape.begin());
  if (to.panel_width == 0 && to.shape[last] < 4 && to.shape[longest] >= 8) {
    SmallVector<int32_t> axes = swapping(to.shape.size(), longest, last);
    return copy(frame, to.transposed(axes), from.transposed(axes), convert, claim_forecasts);
  }
  auto step = [&](Cursor& cursor, const Regs&) {
    cursor.write(to, convert(from.read(cursor.place(), cursor.lanes(), cursor.active()).splat(cursor.lanes())));
    return Regs();
  };
  build(frame, {.shape = to.shape, .step = step});
}

/// Narrow elements that only go from memory to a buffer can fill a vector, if that many are sure to be adjacent.
/// 0 for the usual number.
int lanes_for_moving(const Frame& frame, ir::Value tile, Lane stored) {
  const ir::Op* load = frame.recipe(tile);
  if (load == nullptr || load->code != ir::Opcode::Load || (stored.bits != 8 && stored.bits != 16)) return 0;
  int lanes = frame.emitter.target().lanes * 32 / stored.bits;
  const analysis::AxisFacts& row = frame.facts(load->operands[0]).axes.back();
  return frame.shape(tile).back() % lanes == 0 && row.run >= lanes && row.step == frame.lane(tile).bits / 8 ? lanes : 0;
}

}  // namespace

Reg count_inside(Frame& frame, int64_t extent, RowBound bound) {
  Reg whole = frame.emitter.index(extent);
  if (!bound) return whole;
  Reg limit = frame.scalar(bound.limit), zero = limit.like(0), start = bound.start ? frame.scalar(bound.start) : zero;
  Reg inside = minimum(maximum(maximum(limit, zero) - start, zero).to_int(64), whole);
  Reg never_wraps = compare(ir::Compare::ULe, start, start.like((INT64_MAX >> (64 - start.lane().bits)) - extent));
  return select(never_wraps, inside, whole);
}

Margin known_margin(const Frame& frame, ir::Value tile, int axis) {
  Margin margin = frame.margins.of(tile, axis);
  const ir::Op& op = *frame.function.definition(tile);
  bool is_known = is_known_at(frame.function, frame.plan, margin.bound, op) &&
                  is_known_at(frame.function, frame.plan, margin.mask, op);
  if (!is_known || !margin.mask) return is_known ? margin : Margin();
  Frame::Sources sources = frame.sources({&margin.mask, 1});
  auto lasts = [&](ir::Value source) { return frame.plan.last_use(source) > frame.position; };
  return sources.loads.empty() && std::ranges::all_of(sources.stored, lasts) ? margin : Margin();
}

Reg count_observed(Frame& frame, ir::Value tile, int axis) {
  Margin margin = known_margin(frame, tile, axis);
  int32_t extent = frame.shape(tile)[axis];
  if (!margin.mask) return margin ? count_inside(frame, extent, margin.bound) : Reg();
  Emitter& emitter = frame.emitter;
  int lanes = std::gcd(extent, emitter.target().lanes);
  auto step = [&](Reg first, const Regs& counts) {
    Reg is_on = Cursor(frame, {extent}, {{first, lanes > 1 ? 1 : 0}}, lanes).at(margin.mask);
    return Regs{select(is_on, emitter.ramp(int_lane(32), lanes) + (first.to_int(32) + 1), counts[0])};
  };
  Regs none{emitter.constant(int_lane(32), 0).splat(lanes)};
  Reg counts = emitter.loop(emitter.index(0), emitter.index(extent), lanes, none, step)[0];
  return (lanes > 1 ? intrinsic("llvm.vector.reduce.smax", {counts}) : counts).to_int(64);
}

Reg row_length(Frame& frame, const ir::Shape& shape, RowBound bound) {
  int64_t extent = shape.empty() ? 1 : shape[vector_axis(shape)], step = int64_t{2} * frame.emitter.target().lanes;
  Reg whole = frame.emitter.index(extent);
  return bound ? minimum((count_inside(frame, extent, bound) + step) & -step, whole) : whole;
}

void build(Frame& frame, const Nest& nest) { NestBuilder(frame, nest).build(); }

void for_each_vector(Frame& frame, const ir::Values& inputs, const std::function<void(Cursor&)>& step, int lanes) {
  build(frame,
        {.shape = frame.shape(inputs[0]), .lanes = lanes, .inputs = inputs, .step = [&](Cursor& cursor, const Regs&) {
           return step(cursor), Regs();
         }});
}

void flush(Frame& frame) {
  if (!frame.pending.empty())
    build(frame, {.shape = frame.pending[0].buffer.shape, .bound = frame.tails.bound(frame.pending[0].tile)});
}

void fill(Frame& frame, const Buffer& buffer, ir::Value tile, const Convert& convert, Reg rows) {
  Convert converted = convert ? convert : unchanged;
  // When this packs an operand, the dot has more time to spare for prefetching.
  auto claim = [&] { return convert ? Lookahead::Forecasts() : frame.lookahead.claim_loads(frame.block); };
  Buffer view = frame.plan.is_turned_by_dot(tile) ? staged(frame, tile) : view_of(frame, tile);
  if (view && (!rows || frame.recipe(tile))) return copy(frame, buffer, view, converted, claim);
  auto step = [&](Cursor& cursor, const Regs&) { return cursor.write(buffer, converted(cursor.at(tile))), Regs(); };
  int lanes = convert ? lanes_for_moving(frame, tile, buffer.lane) : 0;
  build(frame, {.shape = frame.shape(tile), .lanes = lanes, .rows = rows, .inputs = {tile}, .step = step});
}

void copy(Frame& frame, const Buffer& to, const Buffer& from) {
  copy(frame, to, from, unchanged, [] { return Lookahead::Forecasts(); });
}

void interleave(Frame& frame, const Buffer& pairs, ir::Value first, ir::Value second) {
  for_each_vector(frame, {first, second}, [&](Cursor& cursor) {
    int lanes = cursor.lanes();
    Reg evens = cursor.at(first), odds = cursor.at(second);
    Reg zipped = lanes == 1 ? evens.splat(2).with_lane(1, odds)
                            : shuffle(evens, odds, 2 * lanes, [&](int i) { return i % 2 * lanes + i / 2; });
    Buffer::dense(pairs.address(cursor.place()), pairs.lane, {2 * lanes})
        .write({{frame.emitter.index(0), 1}}, zipped, cursor.active() ? repeated(cursor.active(), 2) : Reg());
  });
}

Buffer view_of(Frame& frame, ir::Value tile) {
  const ir::Op* op = frame.recipe(tile);
  if (op == nullptr) return frame.buffer(tile);
  if (op->code != ir::Opcode::Transpose || frame.recipe(op->operands[0])) return {};
  return frame.buffer(op->operands[0]).transposed(op->attributes.list(ir::Attr::Axes));
}

Buffer staged(Frame& frame, ir::Value tile) {
  if (Buffer view = view_of(frame, tile)) return view;
  if (const ir::Op* op = frame.function.definition(tile, ir::Opcode::Transpose))
    return staged(frame, op->operands[0]).transposed(op->attributes.list(ir::Attr::Axes));
  Buffer buffer = frame.arena.allocate(frame.lane(tile), frame.shape(tile), frame.position);
  fill(frame, buffer, tile, unchanged);
  return buffer;
}

}  // namespace tegula::cpu
