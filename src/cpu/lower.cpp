#include "cpu/lower.h"

#include <algorithm>
#include <cstddef>
#include <utility>

#include "analysis/effects.h"
#include "cpu/abi.h"
#include "cpu/accumulators.h"
#include "cpu/dots/dot.h"
#include "cpu/effects.h"
#include "cpu/nest.h"
#include "cpu/reductions.h"
#include "support/error.h"

namespace tegula::cpu {
namespace {

using ir::Attr;
using ir::BlockId;
using ir::Op;
using ir::Opcode;
using ir::Value;
using ir::Values;

/// Walks a function in program order. Scalars become code at once; tiles do so when the plan stores or consumes them.
class Lowering {
 public:
  Lowering(const ir::Function& function, Emitter& emitter, const Regs& parameters)
      : function_(function),
        emitter_(emitter),
        frame_(function, emitter, parameters[2]),
        context_(parameters[1]),
        reuse_(frame_, read_word(offsetof(abi::Context, operand_cache))),
        dots_(frame_, reuse_),
        carried_into_(function.value_count()) {
    frame_.streaming_bytes = read_word(offsetof(abi::Context, streaming_bytes));
    const Values& arguments = function.block(function.body()).arguments;
    for (size_t i = 0; i < arguments.size(); ++i) {
      Lane lane = frame_.lane(arguments[i]);
      Reg word =
          emitter.load(parameters[0].advanced(emitter.index(static_cast<int64_t>(i * sizeof(uint64_t)))), int_lane(64));
      frame_.scalar(arguments[i]) = word.to_int(lane.bits).bitcast(lane);
    }
  }

  Needs run() {
    lower_block(function_.body());
    emitter_.finish(emitter_.index(0).to(address_lane));
    return {frame_.arena.bytes(), reuse_.sites()};
  }

 private:
  /// Returns what the block yields.
  const Values& lower_block(BlockId block) {
    ir::BlockId outer = std::exchange(frame_.block, block);
    for (ir::OpId id : function_.block(block).ops) lower(function_.op(id));
    frame_.block = outer;
    return function_.terminator(block).operands;
  }

  void lower(const Op& op) {
    // A combiner is built several times.
    for (Value result : op.results) frame_.buffer(result) = {};
    frame_.position = frame_.plan.position(op);
    if (frame_.pending.empty()) settle(op);
    switch (op.code) {
      case Opcode::Assume: return;
      case Opcode::Constant:
        return define(op, emitter_.constant(frame_.lane(op.result()), op.get<uint64_t>(Attr::Bits)));
      case Opcode::ProgramId: return define(op, read_context(op, offsetof(abi::Context, program)));
      case Opcode::NumPrograms: return define(op, read_context(op, offsetof(abi::Context, grid)));
      case Opcode::Reduce: return lower_reduce(frame_, op, inline_region_);
      case Opcode::Scan: return lower_scan(frame_, op, inline_region_);
      default: break;
    }
    if (is_pointwise(op)) return frame_.is_tile(op.result()) ? lower_tile(op) : lower_scalar(op);
    settle(op);
    reuse_.before_write(op);
    switch (op.code) {
      case Opcode::Dot: return lower_in_place(op, [&](const Buffer& result) { dots_.lower(op, result); });
      case Opcode::Concat: return lower_in_place(op, [&](const Buffer& result) { lower_concat(op, result); });
      case Opcode::Histogram: return lower_histogram(frame_, op);
      case Opcode::Load: return lower_volatile_load(frame_, op);
      case Opcode::Store: return lower_store(frame_, op);
      case Opcode::Atomic:
      case Opcode::CompareExchange: return lower_atomic(frame_, op);
      case Opcode::Barrier: return emitter_.fence();
      case Opcode::Fence: return emitter_.fence(true);
      case Opcode::Assert: return lower_assert(frame_, op);
      case Opcode::Print: return lower_print(frame_, op);
      case Opcode::For:
      case Opcode::While: return lower_loop(op);
      case Opcode::If: return lower_if(op);
      case Opcode::Yield: return;
      default: fail(ErrorKind::Internal, "the CPU back end was given '", info(op.code).text, "', which is not tile IR");
    }
  }

  /// Completes everything before an op, and frees what that needed.
  void settle(const Op& op) {
    flush(frame_);
    frame_.arena.release_before(frame_.plan.position(op));
  }

  void define(const Op& op, Reg scalar) { frame_.scalar(op.result()) = scalar; }

  Reg read_word(int64_t offset) { return emitter_.load(context_.advanced(emitter_.index(offset)), int_lane(64)); }

  Reg read_context(const Op& op, int64_t offset) {
    return emitter_.load(context_.advanced(emitter_.index(offset + op.get(Attr::Axis) * 4)), int_lane(32));
  }

  void lower_scalar(const Op& op) {
    if (op.code == Opcode::Reshape) settle(op);
    define(op, Cursor(frame_, {}, {}, 1).evaluate(op, {}));
  }

  void lower_tile(const Op& op) {
    Value tile = op.result();
    bool reads_elsewhere = info(op.code).rule == ir::TypeRule::Shaping && op.code != Opcode::Splat &&
                           op.code != Opcode::Broadcast && !keeps_order(function_, op);
    if (reads_elsewhere) settle(op);
    if (!frame_.plan.is_stored(tile)) return;
    if (accumulators_ && accumulators_->is_update(tile)) return settle(op), accumulators_->update(tile);
    if (op.code == Opcode::Transpose)
      return lower_in_place(op, [&](const Buffer& result) { fill(frame_, result, tile); });
    if (!frame_.suits_pending(frame_.shape(tile), frame_.tails.bound(op)) || overfills_nest(op)) settle(op);
    frame_.pending.push_back({tile, destination(op)});
  }

  bool overfills_nest(const Op& op) const {
    int cost = frame_.plan.nest_cost(op);
    for (const auto& [tile, buffer] : frame_.pending) cost += frame_.plan.nest_cost(*function_.definition(tile));
    return cost > Plan::nest_budget;
  }

  template <typename Compute>
  void lower_in_place(const Op& op, const Compute& compute) {
    Buffer result = destination(op);
    compute(result);
    frame_.buffer(op.result()) = result;
  }

  /// The buffer for an op's result: that of the loop variable which it updates, or of an operand that dies here.
  Buffer destination(const Op& op) {
    Value tile = op.result();
    const Plan& plan = frame_.plan;
    if (Value variable = carried_into_[tile.index]; variable && plan.may_overwrite(op, variable))
      return frame_.buffer(variable);
    for (Value source : frame_.sources(op.operands).stored) {
      const Buffer& old = frame_.buffer(source);
      if (plan.may_overwrite(op, source) && frame_.arena.take_over(old, plan.position(op), plan.last_use(tile)))
        return Buffer::dense(old.base, frame_.lane(tile), old.shape);
    }
    return frame_.allocate(tile);
  }

  void lower_concat(const Op& op, const Buffer& result) {
    auto axis = op.get<int>(Attr::Axis);
    if (op.operands.size() == 2 && axis + 1 == std::ssize(result.shape) && result.shape.back() == 2)
      return interleave(frame_, result, op.operands[0], op.operands[1]);
    int32_t offset = 0;
    for (Value part : op.operands) {
      int32_t extent = frame_.shape(part)[axis];
      fill(frame_, result.sliced(axis, offset, extent), part);
      offset += extent;
    }
  }

  Regs scalars_among(std::span<const Value> values) {
    Regs scalars;
    for (Value value : values)
      if (!frame_.is_tile(value)) scalars.push_back(frame_.scalar(value));
    return scalars;
  }

  void assign_scalars(std::span<const Value> values, const Regs& scalars) {
    const Reg* next = scalars.begin();
    for (Value value : values)
      if (!frame_.is_tile(value)) frame_.scalar(value) = *next++;
  }

  void allocate_results(const Op& op) {
    for (Value result : op.results)
      if (frame_.is_tile(result)) frame_.buffer(result) = frame_.allocate(result);
  }

  /// Puts tiles in the buffers of an op's results, and returns the scalars among the values.
  Regs hand_over(const Op& op, std::span<const Value> values) {
    auto holds = [&](Value result, Value tile) { return frame_.buffer(result).base == frame_.buffer(tile).base; };
    // A tile that lies in another result's buffer is set aside before any is overwritten.
    std::vector<Buffer> saved(values.size());
    for (size_t i = 0; i < values.size(); ++i) {
      if (!frame_.buffer(values[i]) || holds(op.results[i], values[i])) continue;
      if (std::ranges::none_of(op.results, [&](Value result) { return holds(result, values[i]); })) continue;
      saved[i] = frame_.arena.allocate(frame_.lane(values[i]), frame_.shape(values[i]), frame_.plan.position(op));
      fill(frame_, saved[i], values[i]);
    }
    for (size_t i = 0; i < values.size(); ++i) {
      if (saved[i]) {
        copy(frame_, frame_.buffer(op.results[i]), saved[i]);
      } else if (frame_.is_tile(values[i]) && !holds(op.results[i], values[i])) {
        fill(frame_, frame_.buffer(op.results[i]), values[i]);
      }
    }
    return scalars_among(values);
  }

  void lower_if(const Op& op) {
    allocate_results(op);
    auto side = [&](int index) { return [&, index] { return hand_over(op, lower_block(op.regions[index])); }; };
    assign_scalars(op.results, emitter_.branch(frame_.scalar(op.operands[0]), side(0), side(1)));
  }

  /// Lets other programs run, and ends this one if the launch has failed or was interrupted.
  void pause(bool polls) {
    Reg worker = read_word(offsetof(abi::Context, worker));
    Reg failure = emitter_.call(abi::pause_symbol, int_lane(64), {worker, emitter_.constant(int_lane(32), polls)});
    emitter_.finish_if(unequal(failure, 0), failure.to(address_lane));
  }

  /// A loop that cannot be waiting pauses rarely, only so that an endless one can be interrupted.
  void pause_in_round(const Op& loop, Reg round) {
    constexpr int rounds_between_pauses = 256;
    if (communicates_ && analysis::may_poll(function_, loop)) return pause(true);
    emitter_.branch(
        unequal(round & (rounds_between_pauses - 1), 0), [] { return Regs(); }, [&] { return pause(false), Regs(); });
  }

  /// In stretches, so that a long loop can be interrupted and yet has no call in it.
  Regs count_with_pauses(Reg count, const Regs& initial, const Emitter::Step& step) {
    constexpr int64_t stretch = 1024;
    if (count.constant() && *count.constant() <= stretch) return emitter_.loop(count.like(0), count, 1, initial, step);
    Regs start{count.like(0)};
    start.append(initial);
    Regs last = emitter_.repeat(start, [&](const Regs& carried) {
      Reg end = carried[0] + minimum(count - carried[0], count.like(stretch));
      Regs next{end};
      next.append(emitter_.loop(carried[0], end, 1, carried.from(1), step));
      emitter_.when(unequal(end, count), [&] { pause(false); });
      next.push_back(unequal(end, count));
      return next;
    });
    return last.from(1);
  }

  /// A carried tile keeps one buffer from before the loop until after it, even if it spends the loop in registers.
  void lower_loop(const Op& op) {
    bool counts = op.code == Opcode::For;
    BlockId body = op.regions[0];
    const Values &arguments = function_.block(body).arguments, &yielded = function_.terminator(body).operands;
    std::span<const Value> variables = arguments.from(counts ? 1 : 0), updates = yielded.from(counts ? 0 : 1);
    allocate_results(op);
    Regs initial = hand_over(op, op.operands.from(1));
    for (size_t i = 0; i < variables.size(); ++i) {
      frame_.buffer(variables[i]) = frame_.buffer(op.results[i]);
      if (function_.block_of(updates[i]) == body) carried_into_[updates[i].index] = variables[i];
    }
    dots_.prepare(op);
    Accumulators accumulators(frame_, op, variables, updates);
    size_t scalars = initial.size();
    initial.append(accumulators.state());

    auto iterate = [&](const Regs& carried) {
      assign_scalars(variables, carried);
      accumulators.assign(carried.from(scalars));
      Accumulators* outer = std::exchange(accumulators_, &accumulators);
      lower_block(body);
      accumulators_ = outer;
      Regs next = hand_over(op, updates);
      next.append(accumulators.state());
      return next;
    };
    Reg control = frame_.scalar(op.operands[0]);
    auto count_up = [&] {
      return count_with_pauses(control, initial, [&](Reg index, const Regs& carried) {
        frame_.scalar(arguments[0]) = index;
        frame_.lookahead.enter_loop(body, index, control);
        return iterate(carried);
      });
    };
    auto repeat = [&] {
      Regs start{emitter_.index(1)};
      start.append(initial);
      Regs last = emitter_.repeat(start, [&](const Regs& carried) {
        pause_in_round(op, carried[0]);
        Regs next{carried[0] + 1};
        next.append(iterate(carried.from(1)));
        next.push_back(frame_.scalar(yielded[0]));
        return next;
      });
      return Regs(last.from(1));
    };
    auto skip = [&] { return initial; };
    Regs last = counts ? emitter_.branch(control > 0, count_up, skip) : emitter_.branch(control, repeat, skip);
    assign_scalars(op.results, last);
    accumulators.assign(last.from(scalars));
    accumulators.write_buffers();
  }

  const ir::Function& function_;
  Emitter& emitter_;
  Frame frame_;
  Reg context_;
  Reuse reuse_;
  Dots dots_;
  Accumulators* accumulators_ = nullptr;  ///< Of the innermost loop.
  bool communicates_ = analysis::communicates(function_);
  /// For each value that a loop's body yields, the variable that it becomes.
  std::vector<Value> carried_into_;
  InlineRegion inline_region_ = [this](BlockId region, const Regs& arguments) {
    assign_scalars(function_.block(region).arguments, arguments);
    return scalars_among(lower_block(region));
  };
};

}  // namespace

Needs lower(const ir::Function& function, Emitter& emitter) {
  return Lowering(function, emitter, emitter.begin_function(abi::entry_symbol, 3)).run();
}

}  // namespace tegula::cpu
