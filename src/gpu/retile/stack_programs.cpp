#include "gpu/retile/passes.h"

#include <algorithm>
#include <utility>

#include "analysis/combining.h"
#include "gpu/retile/stacking.h"
#include "ir/rewriter.h"
#include "ir/search.h"

namespace tegula::gpu {
namespace {

using namespace ir;

class Stacker : public Rewriter {
 public:
  Stacker(const Function& function, Neighbours neighbours)
      : Rewriter(function), count_(neighbours.count), id_(neighbours.differences_in(function)) {
    ids_ = builder.add(builder.splat(neighbours.first_id(builder), {count_}), builder.iota(count_));
    active_ = builder.compare(Compare::Lt, ids_, builder.splat(neighbours.extent_in(target), {count_}));
  }

 private:
  bool differs(Value value) const { return id_.reaches(value); }
  bool differs(const Op& op) const {
    auto is_own = [&](Value value) { return differs(value); };
    // Each program must apply an atomic, even the same one.
    return std::ranges::any_of(op.operands, is_own) || std::ranges::any_of(op.results, is_own) ||
           op.code == Opcode::Atomic || op.code == Opcode::CompareExchange;
  }

  Type stacked_type(Value value) const { return gpu::stacked_type(source.type(value), count_); }

  std::vector<Type> types_for(std::span<const Value> values) const {
    std::vector<Type> types;
    for (Value value : values) types.push_back(differs(value) ? stacked_type(value) : source.type(value));
    return types;
  }

  /// With the new axis, whether or not the programs agree on it.
  Value stacked(Value value) { return differs(value) ? mapped(value) : repeated(builder, mapped(value), count_); }

  /// Values as those that they are handed to need them.
  Values handed(std::span<const Value> values, std::span<const Value> receivers) {
    Values twins;
    for (size_t i = 0; i < values.size(); ++i)
      twins.push_back(differs(receivers[i]) ? stacked(values[i]) : mapped(values[i]));
    return twins;
  }

  void rewrite(const Op& op) override {
    if (op.code == Opcode::Assume) {
      if (!differs(op) && op.block == Function::body()) copy(op);
    } else if (op.code == Opcode::If) {
      differs(op.operands[0]) ? predicate(op) : rewrite_region_op(op);
    } else if (info(op.code).rule == TypeRule::Loop) {
      bool is_while = op.code == Opcode::While;
      if (differs(op.operands[0]) || (is_while && differs(source.terminator(op.regions[0]).operands[0])))
        throw Obstacle{op.location, "the loop's length differs between them"};
      rewrite_region_op(op);
    } else if (op.code == Opcode::ProgramId && differs(op)) {
      map(op.result(), ids_);
    } else {
      may_combine_first(op) ? combine_first(op) : differs(op) ? stack(op) : copy(op);
    }
  }

  /// A loop or a branch through which all programs take the same way.
  void rewrite_region_op(const Op& op) {
    Op twin{.code = op.code, .operands = {mapped(op.operands[0])}, .attributes = op.attributes};
    twin.operands.append(handed(op.operands.from(1), op.results));
    for (BlockId region : op.regions)
      twin.regions.push_back(builder.region(types_for(source.block(region).arguments), [&](const Values& arguments) {
        Values yielded = inline_block(region, arguments);
        size_t conditions = op.code == Opcode::While;
        yielded.resize(conditions);
        yielded.append(handed(source.terminator(region).operands.from(conditions), op.results));
        return yielded;
      }));
    map(op.results, builder.create(std::move(twin), types_for(op.results)));
  }

  Value is_any(Value flags) {
    std::array<Type, 2> pair{Scalar::I1, Scalar::I1};
    BlockId either = builder.region(pair, [&](const Values& in) { return Values{builder.apply(Opcode::Or, in)}; });
    return builder.create({.code = Opcode::Reduce, .operands = {flags}, .regions = {either}}, {pair.data(), 1})[0];
  }

  /// A side that no program takes is skipped, unless masks alone make it harmless and cheap.
  Values run_side(const Op& branch, BlockId side, Value takes) {
    Value outer = std::exchange(active_, builder.apply(Opcode::And, {active_, takes}));
    auto run = [&] {
      inline_block(side, {});
      return handed(source.terminator(side).operands, branch.results);
    };
    auto skip = [&] {
      Values unused;
      for (Value result : branch.results) unused.push_back(builder.constant(stacked_type(result), 0));
      return unused;
    };
    bool needs_test =
        has_loop(source, side) || any_op(source, side, [&](const Op& op) {
          return info(op.code).rule == TypeRule::Memory && (!differs(op) || source.type(op.operands[0]).is_tile());
        });
    Values results = needs_test ? builder.branch(is_any(active_), run, skip) : run();
    active_ = outer;
    return results;
  }

  void predicate(const Op& branch) {
    Value condition = mapped(branch.operands[0]);
    Values first = run_side(branch, branch.regions[0], condition);
    Values second = run_side(branch, branch.regions[1], builder.logical_not(condition));
    for (size_t i = 0; i < first.size(); ++i)
      map(branch.results[i],
          builder.select(spread(builder, condition, builder.type(first[i]).shape), first[i], second[i]));
  }

  /// Updates of one address queue up, and their order is free. Narrow floats would round differently.
  bool may_combine_first(const Op& op) const {
    if (op.code != Opcode::Atomic || differs(op.operands[0])) return false;
    return op.get<Combine>(Attr::Combine) != Combine::Exchange && bit_width(source.type(op.result()).element) >= 32;
  }

  /// Nothing uses the result, or the programs would communicate.
  void combine_first(const Op& atomic) {
    Value masks = stacked(atomic.operands[1]), values = stacked(atomic.operands[2]);
    masks = builder.apply(Opcode::And, {masks, spread(builder, active_, builder.type(masks).shape)});
    Scalar element = source.type(atomic.result()).element;
    BlockId combiner =
        builder.region(std::array<Type, 4>{Scalar::I1, element, Scalar::I1, element}, [&](const Values& in) {
          Value both = builder.apply(analysis::opcode_of(atomic.get<Combine>(Attr::Combine)), {in[1], in[3]});
          return Values{builder.apply(Opcode::Or, {in[0], in[2]}),
                        builder.select(in[0], builder.select(in[2], both, in[1]), in[3])};
        });
    Values combined = builder.create({.code = Opcode::Reduce, .operands = {masks, values}, .regions = {combiner}},
                                     source_types(atomic.operands.from(1)));
    builder.apply(Opcode::Atomic, {mapped(atomic.operands[0]), combined[0], combined[1]}, atomic.attributes);
  }

  void stack(const Op& op) {
    Op twin{.code = op.code, .attributes = op.attributes, .text = op.text};
    for (Value operand : op.operands) twin.operands.push_back(stacked(operand));
    std::vector<Type> types;
    for (Value result : op.results) types.push_back(stacked_type(result));
    if (op.code == Opcode::Dot) throw Obstacle{op.location, "each has a dot of its own"};
    if (op.code == Opcode::Histogram) throw Obstacle{op.location, "each has a histogram of its own"};
    for (BlockId combiner : op.regions) {
      if (any_op(source, combiner, [&](const Op& inner) { return differs(inner); }))
        throw Obstacle{op.location, "the combiner differs between them"};
      twin.regions.push_back(copy_region(combiner));
    }
    if (info(op.code).rule == TypeRule::Memory) {
      Value& mask = twin.operands[1];
      mask = builder.apply(Opcode::And, {mask, spread(builder, active_, builder.type(mask).shape)});
    }
    map(op.results, build_stacked(builder, std::move(twin), types));
  }

  int32_t count_;
  analysis::Influence id_;
  Value ids_;
  Value active_;  ///< Which programs exist, and have come this way. At least one has, wherever that matters.
};

}  // namespace

Function stack_programs(const Function& function, Neighbours neighbours) { return Stacker(function, neighbours).run(); }

}  // namespace tegula::gpu
