#include "cpu/nest.h"

#include <algorithm>
#include <utility>

#include "cpu/transpose.h"
#include "support/bits.h"

namespace tegula::cpu {
namespace {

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
    ir::Values inputs = nest.inputs;
    for (const Frame::Fill& fill : fills_) inputs.push_back(fill.tile);
    accesses_ = frame.sources(inputs).loads;
    if (nest.store) accesses_.push_back(nest.store);
  }

  void build() {
    if (accesses_.empty() && lanes_ > 1) forecasts_ = frame_.lookahead.claim_accesses(frame_.block, nest_.shape);
    ir::Shape rows = nest_.shape;
    if (axis_ >= 0) rows[axis_] = 1;
    for_each_place(emitter_, rows, [&](const Place& row, Reg index) {
      row_ = row;
      row_index_ = index;
      Regs carried = accesses_.empty() || lanes_ == 1 || extent_ < lanes_ ? plain_row() : row_in_runs();
      if (nest_.end_row) nest_.end_row(row, carried);
    });
    for (const Frame::Fill& fill : fills_) frame_.buffer(fill.tile) = fill.buffer;
  }

 private:
  Place place_at(Reg column) const {
    Place place = row_;
    if (axis_ >= 0) place[axis_] = {column, lanes_ > 1 ? 1 : 0};
    return place;
  }

  Reg lanes_inside(Reg column) const {
    if (extent_ % lanes_ == 0) return {};
    return emitter_.ramp(int_lane(32), lanes_) < (emitter_.index(extent_) - column).to_int(32);
  }

  Regs step(Reg column, const Regs& carried, Reg active, const Run* run) {
    for (const Lookahead::Forecast& forecast : forecasts_) {
      Reg ahead = forecast.row(row_index_).advanced(column * forecast.element_bytes);
      for (int64_t offset = 0; offset < lanes_ * forecast.element_bytes; offset += cache_line)
        emitter_.prefetch(ahead.advanced(emitter_.index(offset)));
    }
    Cursor cursor(frame_, nest_.shape, place_at(column), lanes_, active, run);
    for (const Frame::Fill& fill : fills_) cursor.write(fill.buffer, cursor.at(fill.tile));
    return nest_.step ? nest_.step(cursor, carried) : carried;
  }

  Regs whole_vectors(Reg first, Reg end, const Regs& initial, const Run* run) {
    return emitter_.loop(first, end, lanes_, initial,
                         [&](Reg column, const Regs& carried) { return step(column, carried, {}, run); });
  }

  Regs plain_row() {
    Reg end = emitter_.index(extent_ / lanes_ * lanes_);
    Regs carried = extent_ >= lanes_ ? whole_vectors(emitter_.index(0), end, nest_.initial, nullptr) : nest_.initial;
    return extent_ % lanes_ == 0 ? carried : step(end, carried, lanes_inside(end), nullptr);
  }

  void store_run(Run& run, Reg first, Reg end) {
    if (const Run::Access& access = run.access(*nest_.store); access.origin && access.stride == 1) {
      Reg wanted = access.origin;
      int bytes = frame_.lane(access.op->operands[2]).bits / 8;
      if (nest_.may_stream && access.mask && lanes_ * bytes >= 16) {
        // Only whole cache lines gain from it.
        Reg misalignment = (access.origin.advanced(first * bytes).to_int(64) | (run.length * bytes)) & (cache_line - 1);
        run.streams = nest_.may_stream & equal(misalignment, 0);
        wanted = select(run.streams, frame_.lookahead.idle_address(), wanted);
      }
      frame_.lookahead.note(*access.op, row_index_, wanted);
    }
    whole_vectors(first, end, {}, &run);
  }

  /// Each turn takes all the whole vectors of a run, or else one vector in the general way.
  Regs row_in_runs() {
    Regs initial = nest_.initial;
    initial.push_back(emitter_.index(0));
    Regs state = emitter_.repeat(initial, [&](Regs carried) {
      Reg column = carried.back();
      carried.pop_back();
      Run run = measure_run(frame_, accesses_, nest_.shape, place_at(column), lanes_);
      auto then_at = [](Regs values, Reg next) { return values.push_back(next), values; };
      Regs next = emitter_.branch(
          run.length >= lanes_,
          [&] {
            Reg end = column + (run.length & -lanes_);
            for (const Run::Access& access : run.accesses)
              if (access.origin && access.stride == 1 && access.op != nest_.store)
                frame_.lookahead.note(*access.op, row_index_, access.origin);
            if (!nest_.store) return then_at(whole_vectors(column, end, carried, &run), end);
            emitter_.when(run.access(*nest_.store).mask, [&] { store_run(run, column, end); });
            return Regs{end};
          },
          [&] { return then_at(step(column, carried, lanes_inside(column), nullptr), column + lanes_); });
      next.push_back(next.back() < extent_);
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
  SmallVector<const ir::Op*> accesses_;
  Lookahead::Forecasts forecasts_;
  Place row_;
  Reg row_index_;
};

}  // namespace

void build(Frame& frame, const Nest& nest) { NestBuilder(frame, nest).build(); }

void for_each_vector(Frame& frame, const ir::Values& inputs, const std::function<void(Cursor&)>& step, int lanes) {
  build(frame,
        {.shape = frame.shape(inputs[0]), .lanes = lanes, .inputs = inputs, .step = [&](Cursor& cursor, const Regs&) {
           return step(cursor), Regs();
         }});
}

void flush(Frame& frame) {
  if (!frame.pending.empty()) build(frame, {.shape = frame.pending[0].buffer.shape});
}

void fill(Frame& frame, const Buffer& buffer, ir::Value tile, const Convert& convert) {
  Convert converted = convert ? convert : unchanged;
  // When this packs an operand, the dot has more time to spare for prefetching.
  auto claim = [&] { return convert ? Lookahead::Forecasts() : frame.lookahead.claim_loads(frame.block); };
  if (Buffer view = view_of(frame, tile); view && copy_by_transposing(buffer, view, converted, claim)) return;
  for_each_vector(frame, {tile}, [&](Cursor& cursor) { cursor.write(buffer, converted(cursor.at(tile))); });
}

void copy(Frame& frame, const Buffer& to, const Buffer& from) {
  if (copy_by_transposing(to, from, unchanged, [] { return Lookahead::Forecasts(); })) return;
  auto step = [&](Cursor& cursor, const Regs&) {
    cursor.write(to, from.read(cursor.place(), cursor.lanes(), cursor.active()));
    return Regs();
  };
  build(frame, {.shape = to.shape, .step = step});
}

Buffer view_of(Frame& frame, ir::Value tile) {
  const ir::Op* op = frame.recipe(tile);
  if (op == nullptr) return frame.buffer(tile);
  if (op->code != ir::Opcode::Transpose || frame.recipe(op->operands[0])) return {};
  return frame.buffer(op->operands[0]).transposed(op->attributes.list(ir::Attr::Axes));
}

}  // namespace tegula::cpu
