#include "gpu/defer_reductions.h"

#include <map>
#include <set>
#include <vector>

#include "gpu/combiners.h"
#include "gpu/layout.h"
#include "ir/rewriter.h"

namespace tegula::gpu {
namespace {

using namespace ir;

bool is_extremum(Opcode code) { return code == Opcode::FMax || code == Opcode::FMin; }

class ReductionDeferrer : public Rewriter {
 public:
  explicit ReductionDeferrer(const Function& function) : Rewriter(function), uses_(count_uses(function)) {
    function.walk([&](const Op& op) {
      for (size_t place = 0; op.code == Opcode::For && place < op.results.size(); ++place) {
        const Op* reduce = gathered_in(op.regions[0], place);
        if (!reduce || threads_along(*reduce) == 1) continue;
        deferred_[op.id].emplace_back(place, reduce);
        within_threads_.insert(reduce->id);
      }
    });
  }

  bool has_work() const { return !deferred_.empty(); }

 private:
  /// The op of the loop's body that computes a value, if that has one use only.
  const Op* sole_source(Value value, BlockId body) const {
    return source.block_of(value) == body && uses_[value.index] == 1 ? source.definition(value) : nullptr;
  }

  /// Whether a value is the carried one, or for a sum, a multiple of it.
  bool passes_on(Value value, Value carried, Opcode combiner) const {
    if (value == carried) return true;
    const Op* product = sole_source(value, source.block_of(carried));
    return combiner == Opcode::FAdd && product && product->code == Opcode::FMul && !product->get(Attr::Precise) &&
           (product->operands[0] == carried || product->operands[1] == carried);
  }

  const Op* gathered_in(BlockId body, size_t place) const {
    Value carried = source.block(body).arguments[place + 1];
    const Op* update = sole_source(source.terminator(body).operands[place], body);
    if (!update || uses_[carried.index] != 1 || update->get(Attr::Precise)) return nullptr;
    bool is_wide_sum = update->code == Opcode::FAdd && bit_width(source.type(carried).element) >= 32;
    if (!is_wide_sum && !is_extremum(update->code)) return nullptr;
    for (int side : {0, 1}) {
      const Op* reduce = sole_source(update->operands[side], body);
      const Op* combiner = reduce && reduce->code == Opcode::Reduce ? sole_combiner(source, *reduce) : nullptr;
      if (combiner && combiner->code == update->code && combiner->attributes == update->attributes &&
          passes_on(update->operands[1 - side], carried, update->code))
        return reduce;
    }
    return nullptr;
  }

  int threads_along(const Op& reduce) const {
    const Type& tile = source.type(reduce.operands[0]);
    int threads = 1;
    for (uint32_t basis : thread_bases(source.layout_of(tile)))
      threads *= basis & axis_mask(tile.shape, reduce.get<int>(Attr::Axis)) ? 2 : 1;
    return threads;
  }

  Value part_of(const Op& reduce, Part part, Value tile) {
    Op twin{
        .code = reduce.code, .operands = {tile}, .attributes = Attributes(reduce.attributes).set({Attr::Part, part})};
    twin.regions.push_back(copy_region(reduce.regions[0]));
    return builder.create(twin, source_types(reduce.results))[0];
  }

  /// Every thread starts with the initial value, so a sum starts with its share of that.
  Value initial_share(const Op& reduce, Value initial) {
    if (sole_combiner(source, reduce)->code != Opcode::FAdd) return initial;
    Type type = builder.type(initial);
    Value share = builder.floating(type.element, 1.0 / threads_along(reduce));
    return builder.apply(Opcode::FMul,
                         {initial, type.is_tile() ? builder.create(Opcode::Splat, {share}, type) : share});
  }

  Value combined(const Op& reduce, Value shares) {
    const Type& tile = source.type(reduce.operands[0]);
    Attributes axes = Attributes().set_list(Attr::Axes, axes_except(tile.rank(), reduce.get<int>(Attr::Axis)));
    Value spread = tile.rank() == 1 ? builder.create(Opcode::Splat, {shares}, tile)
                                    : builder.create(Opcode::Broadcast, {shares}, tile, axes);
    return part_of(reduce, Part::AcrossThreads, spread);
  }

  void rewrite(const Op& op) override {
    if (within_threads_.contains(op.id))
      return map(op.result(), part_of(op, Part::WithinThreads, mapped(op.operands[0])));
    auto deferred = deferred_.find(op.id);
    if (deferred == deferred_.end()) return copy(op);
    Op loop{.code = op.code, .operands = mapped(op.operands), .attributes = op.attributes};
    for (auto [place, reduce] : deferred->second)
      loop.operands[place + 1] = initial_share(*reduce, loop.operands[place + 1]);
    loop.regions.push_back(copy_region(op.regions[0]));
    Values results = builder.create(loop, source_types(op.results));
    for (auto [place, reduce] : deferred->second) results[place] = combined(*reduce, results[place]);
    map(op.results, results);
  }

  std::vector<uint32_t> uses_;
  /// By loop: the place of each carried value that gathers a reduction.
  std::map<OpId, std::vector<std::pair<size_t, const Op*>>> deferred_;
  std::set<OpId> within_threads_;
};

}  // namespace

Function defer_reductions(const Function& function) {
  ReductionDeferrer deferrer(function);
  return deferrer.has_work() ? deferrer.run() : function;
}

}  // namespace tegula::gpu
