#include "gpu/layout/passes.h"

#include <algorithm>
#include <vector>

#include "gpu/layout/gathering.h"
#include "ir/rewriter.h"
#include "support/bits.h"

namespace tegula::gpu {
namespace {

using namespace ir;

using Bits = SmallVector<int32_t>;

/// Some bits in their order, numbered as if there were no others.
Bits closed_up(std::span<const int32_t> bits) {
  Bits ranks;
  for (int32_t bit : bits)
    ranks.push_back(static_cast<int32_t>(std::ranges::count_if(bits, [&](int32_t other) { return other < bit; })));
  return ranks;
}

class OrderRecorder : public Rewriter {
 public:
  OrderRecorder(const Function& function, const FoldOrders& orders)
      : Rewriter(function), orders_(orders), deferred_(find_gatherings(function)) {
    std::erase_if(deferred_, [&](const Gathering& gathering) {
      // Padding would turn the reshapes into gathers.
      return !gathering.reduce->get(Attr::Id) || late_bits(*gathering.reduce).empty() ||
             !is_power_of_two(source.type(gathering.reduce->operands[0]).elements());
    });
  }

 private:
  /// A reduction that optimising removed has none chosen, but comes back in checked mode if a promise removed it.
  FoldOrder order_of(const Op& reduce) const {
    auto found = orders_.find(reduce.get(Attr::Id));
    if (found != orders_.end()) return found->second;
    Bits bits = falling_bits(source.type(reduce.operands[0]).shape[reduce.get(Attr::Axis)]);
    return {bits, bits.size()};
  }

  Bits late_bits(const Op& reduce) const {
    FoldOrder order = order_of(reduce);
    return order.bits.from(order.within_threads);
  }

  Type shares_type(const Op& reduce) const {
    Type type = source.type(reduce.operands[0]);
    type.shape[reduce.get(Attr::Axis)] = 1 << late_bits(reduce).size();
    return type;
  }

  /// With the combiner of `reduce`.
  Values fold(const Op& reduce, const Values& tiles, int axis, const Bits& order) {
    std::vector<Type> types = builder.types_of(tiles);
    for (Type& type : types) type.shape.erase_at(axis);
    Op twin{.code = Opcode::Reduce, .operands = tiles, .attributes = {{Attr::Axis, axis}}};
    twin.attributes.set_list(Attr::Order, order);
    twin.regions.push_back(copy_region(reduce.regions[0]));
    return builder.create(std::move(twin), types);
  }

  /// Folds the early bits, each run of adjacent ones as an axis of its own.
  Value shares_of(const Op& reduce) {
    FoldOrder order = order_of(reduce);
    std::span<const int32_t> early(order.bits.data(), order.within_threads);
    auto is_early = [&](int32_t bit) { return std::ranges::count(early, bit) != 0; };
    int axis = reduce.get<int>(Attr::Axis);
    Value tile = mapped(reduce.operands[0]);
    int32_t below = 1;
    for (int32_t first = 0; first < std::ssize(order.bits); ++first) {
      int32_t end = first;
      while (is_early(end)) ++end;
      Bits run;
      for (int32_t bit : early)
        if (bit >= first && bit < end) run.push_back(bit - first);
      if (!run.empty()) tile = fold_run(reduce, tile, axis, below, run);
      below *= 2;
      first = end;
    }
    return tile;
  }

  /// Folds the bits of an axis that lie just above its first `below` elements.
  Value fold_run(const Op& reduce, Value tile, int axis, int32_t below, const Bits& order) {
    Shape folded = builder.type(tile).shape;
    folded[axis] >>= order.size();
    int32_t above = folded[axis] / below;
    Shape split = folded;
    split[axis] = 1 << order.size();
    if (below > 1) split.insert_at(axis + 1, below);
    if (above > 1) split.insert_at(axis++, above);
    return builder.reshape(fold(reduce, {builder.reshape(tile, split)}, axis, order)[0], folded);
  }

  /// One copy of a value for each share.
  Value spread(const Op& reduce, Value value) {
    Shape shape = shares_type(reduce).shape;
    if (shape.size() == 1) return builder.splat(value, shape);
    return builder.broadcast(value, shape, axes_except(static_cast<int>(shape.size()), reduce.get<int>(Attr::Axis)));
  }

  void rewrite_loop(const Op& loop) {
    std::vector<Gathering> own = deferred_;
    std::erase_if(own, [&](const Gathering& gathering) { return gathering.loop != &loop; });
    Op twin{.code = loop.code, .operands = mapped(loop.operands), .attributes = loop.attributes};
    for (const Gathering& gathering : own) {
      Value& initial = twin.operands[gathering.place + 1];
      Value part = builder.floating(builder.type(initial), 1.0 / (1 << late_bits(*gathering.reduce).size()));
      initial = spread(*gathering.reduce, builder.apply(Opcode::FMul, {initial, part}));
    }
    twin.regions.push_back(builder.region(builder.types_of(twin.operands),
                                          [&](const Values& in) { return inline_block(loop.regions[0], in); }));
    Values results = builder.create(twin, builder.types_of(twin.operands.from(1)));
    for (const Gathering& gathering : own) {
      const Op& reduce = *gathering.reduce;
      builder.location = reduce.location;
      Value& total = results[gathering.place];
      total = fold(reduce, {total}, reduce.get<int>(Attr::Axis), closed_up(late_bits(reduce)))[0];
    }
    map(loop.results, results);
  }

  /// The product or the sum that updates the shares.
  void rewrite_update(const Op& op, const Op& reduce) {
    Values operands = mapped(op.operands);
    for (Value& operand : operands)
      if (builder.type(operand) != shares_type(reduce)) operand = spread(reduce, operand);
    map(op.result(), builder.apply(op.code, operands, op.attributes));
  }

  void rewrite(const Op& op) override {
    for (const Gathering& gathering : deferred_) {
      if (&op == gathering.loop) return rewrite_loop(op);
      if (&op == gathering.reduce) return map(op.result(), shares_of(op));
      if (&op == gathering.update || &op == gathering.fading) return rewrite_update(op, *gathering.reduce);
    }
    if (op.code != Opcode::Reduce || !op.get(Attr::Id)) return copy(op);
    map(op.results, fold(op, mapped(op.operands), op.get<int>(Attr::Axis), order_of(op).bits));
  }

  const FoldOrders& orders_;
  std::vector<Gathering> deferred_;
};

}  // namespace

Function record_orders(const Function& numbered, const FoldOrders& orders) {
  return OrderRecorder(numbered, orders).run();
}

}  // namespace tegula::gpu
