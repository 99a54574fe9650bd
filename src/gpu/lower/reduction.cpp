// Reductions and scans: within a thread, across lanes by shuffles, and across warps through shared memory. Whatever the
// layout, the same pairs meet, each with the same one on the left.

#include <algorithm>
#include <bit>
#include <utility>

#include "analysis/combiners.h"
#include "gpu/layout/axis_steps.h"
#include "gpu/lower/lowering.h"
#include "support/bits.h"

namespace tegula::gpu::lower {
namespace {

using namespace ir;
using Place = AxisStep::Place;

/// One element of each operand.
using Item = Values;
/// By register number.
using Items = std::vector<Item>;

/// The combination of some elements, of which there may be none.
struct Prefix {
  Item item;
  Value exists;
};

class Folder {
 public:
  Folder(Lowering& lowering, const Op& op)
      : lowering_(lowering),
        builder_(lowering.builder),
        op_(op),
        steps_(axis_steps(lowering.source, op, lowering.team)),
        items_(lowering.registers(op.operands[0]).size()),
        scratch_offset_(op.get(Attr::SharedOffset)),
        is_symmetric_(analysis::is_symmetric(lowering.source, op)),
        is_reversed_(op.get(Attr::Reverse) != 0) {
    for (Value operand : op.operands)
      for (size_t r = 0; r < items_.size(); ++r) items_[r].push_back(lowering.registers(operand)[r]);
  }

  void reduce() {
    for (const AxisStep& step : steps_) {
      if (step.place == Place::Registers) reduce_registers(step);
      if (step.place == Place::Lanes) reduce_lanes(step);
      if (step.place == Place::Warps) reduce_warps(step);
    }
    Items results;
    for (int r : live_registers(folded_)) results.push_back(items_[r]);
    define(results);
  }

  void scan() {
    std::vector<Prefix> own;
    for (const Item& item : items_) own.push_back(just(item));
    Items results;
    for (const Prefix& prefix : scan_tiers(0, std::move(own))) results.push_back(prefix.item);
    define(results);
  }

 private:
  void define(const Items& items) {
    for (size_t i = 0; i < op_.results.size(); ++i) {
      Registers registers;
      for (const Item& item : items) registers.push_back(item[i]);
      lowering_.define(op_.results[i], std::move(registers));
    }
  }

  std::vector<int> live_registers(uint32_t folded) const {
    std::vector<int> live;
    for (int r = 0; r < static_cast<int>(items_.size()); ++r)
      if (!(r & folded)) live.push_back(r);
    return live;
  }

  Item combine(Item left, const Item& right) {
    left.append(right);
    return lowering_.lower_block(op_.regions[0], left);
  }

  /// Of two items in the order of the axis.
  Item combine_directed(const Item& low, const Item& high) {
    return is_reversed_ ? combine(high, low) : combine(low, high);
  }

  Items combine_pairs(const Items& items) {
    Items pairs;
    for (size_t i = 0; i < items.size(); i += 2) pairs.push_back(combine_directed(items[i], items[i + 1]));
    return pairs;
  }

  Item combine_all(Items items) {
    while (items.size() > 1) items = combine_pairs(items);
    return items[0];
  }

  /// Of this lane's item and that of the lane which differs in one bit.
  Item combine_lanes(const Item& own, const Item& other, int bit) {
    if (is_symmetric_) return combine(own, other);
    Item low = select(has_bit(bit), other, own);
    return combine_directed(low, select(has_bit(bit), own, other));
  }

  Item from_other_lane(Item item, int bit) {
    for (Value& value : item) value = lowering_.shuffle(value, Shuffle::Xor, builder_.i32(1 << bit));
    return item;
  }

  Item select(Value condition, Item if_true, const Item& if_false) {
    for (size_t i = 0; i < if_true.size(); ++i) if_true[i] = builder_.select(condition, if_true[i], if_false[i]);
    return if_true;
  }

  /// Of this thread's number.
  Value has_bit(int bit, bool is_set = true) {
    return builder_.compare(is_set ? Compare::Ne : Compare::Eq,
                            builder_.apply_constant(Opcode::And, lowering_.thread_id(), 1 << bit), builder_.i32(0));
  }

  /// For each register that is left, the items of all the warps that the step spans, its first bit counting fastest.
  std::vector<Items> exchange(const AxisStep& step) {
    // The step's own bits come lowest in the scratch, so that a thread reads its peers' items as vectors. Where warps
    // trade, all lanes hold different items, and these come lowest so as to meet different banks.
    size_t peers = size_t{1} << step.bits.size();
    Layout::Bases own(log2_of(lowering_.team.threads()), 0);
    Layout::Bases first_peer = own;
    uint32_t next = step.traded.empty() ? peers : 1;
    for (size_t bit = 0; bit < own.size(); ++bit)
      if (!((step.copies | mask_of(step.bits)) >> bit & 1)) own[bit] = first_peer[bit] = std::exchange(next, 2 * next);
    uint32_t peer_stride = step.traded.empty() ? 1 : std::exchange(next, next * peers);
    for (size_t i = 0; i < step.bits.size(); ++i) own[step.bits[i]] = peer_stride << i;
    for (size_t i = 0; i < step.traded.size(); ++i)
      first_peer[step.bits[i]] = next << std::popcount(low_bits(~step.folded_registers, step.traded[i]));

    std::vector<int> live = live_registers(step.folded_registers);
    auto for_each_slot = [&](const Layout::Bases& threads, const auto& visit) {
      int64_t offset = scratch_offset_;
      for (size_t operand = 0; operand < op_.operands.size(); ++operand) {
        Scalar element = lowering_.source.type(op_.operands[operand]).element;
        Layout::Bases bytes = threads;
        for (uint32_t& basis : bytes) basis *= byte_width(element);
        SharedWindow window = lowering_.window(lowering_.shared_address(offset), bytes);
        for (size_t i = 0; i < live.size(); ++i)
          visit(operand, element, live[i], lowering_.at(window, i * next * byte_width(element)));
        offset += step_bytes(step, element);
      }
      return offset;
    };
    for_each_slot(own, [&](size_t operand, Scalar, int r, SharedAddress address) {
      lowering_.store_elements(address, lowering_.is_first_copy(step.copies), {&items_[r][operand], 1});
    });
    lowering_.synchronize();
    std::vector<Items> by_warp(items_.size());
    scratch_offset_ = for_each_slot(first_peer, [&](size_t, Scalar element, int r, SharedAddress address) {
      if (r & mask_of(step.traded)) return;
      by_warp[r].resize(peers);
      size_t width = peer_stride == 1 ? std::min<size_t>(peers, 16 / byte_width(element)) : 1;
      for (size_t peer = 0; peer < peers; address.offset += width * peer_stride * byte_width(element))
        for (Value value : lowering_.load_elements(address, element, width)) by_warp[r][peer++].push_back(value);
    });
    return by_warp;
  }

  void reduce_registers(const AxisStep& step) {
    folded_ |= mask_of(step.bits);
    if (op_.get<Part>(Attr::Part) == Part::AcrossThreads) return;
    for (int r : live_registers(folded_)) {
      Items spread;
      for (int number : spanned(r, step.bits)) spread.push_back(items_[number]);
      items_[r] = combine_all(spread);
    }
  }

  void reduce_lanes(const AxisStep& step) {
    for (size_t i = 0; i < step.traded.size(); ++i) {
      int bit = step.bits[i];
      folded_ |= 1U << step.traded[i];
      for (int r : live_registers(folded_)) {
        const Item& high = items_[r | 1 << step.traded[i]];
        Item kept = select(has_bit(bit), high, items_[r]);
        items_[r] = combine_lanes(kept, from_other_lane(select(has_bit(bit), items_[r], high), bit), bit);
      }
    }
    for (int r : live_registers(folded_))
      for (int bit : step.bits.from(step.traded.size()))
        items_[r] = combine_lanes(items_[r], from_other_lane(items_[r], bit), bit);
  }

  void reduce_warps(const AxisStep& step) {
    std::vector<Items> by_warp = exchange(step);
    folded_ |= mask_of(step.traded);
    for (int r : live_registers(folded_)) items_[r] = combine_all(by_warp[r]);
  }

  Prefix nothing() { return {items_[0], builder_.boolean(false)}; }
  Prefix just(const Item& item) { return {item, builder_.boolean(true)}; }

  Prefix join(const Prefix& earlier, const Prefix& later) {
    if (constant_bits(lowering_.target, earlier.exists) == 0) return later;
    if (constant_bits(lowering_.target, later.exists) == 0) return earlier;
    Item with_earlier = select(later.exists, combine(earlier.item, later.item), earlier.item);
    return {select(earlier.exists, with_earlier, later.item),
            builder_.apply(Opcode::Or, {earlier.exists, later.exists})};
  }

  /// Doubles the blocks, whose totals are in `items_`. Returns, for each register that was live, the total of the
  /// earlier half if it lies in the later. `by_warp` holds the totals of all blocks that a step between warps spans.
  std::vector<Prefix> merge_blocks(const AxisStep& step, size_t level, std::vector<Items>& by_warp) {
    int bit = step.bits[level];
    std::vector<Prefix> earlier(items_.size(), nothing());
    if (step.place == Place::Registers) folded_ |= 1U << bit;
    for (int r : live_registers(folded_)) {
      if (step.place == Place::Registers) {
        int high = r | 1 << bit;
        earlier[is_reversed_ ? r : high] = just(items_[is_reversed_ ? high : r]);
        items_[r] = combine_directed(items_[r], items_[high]);
      } else if (step.place == Place::Lanes) {
        earlier[r] = {from_other_lane(items_[r], bit), has_bit(bit, !is_reversed_)};
        items_[r] = combine_lanes(items_[r], earlier[r].item, bit);
      } else {
        earlier[r] = {own_block(by_warp[r], is_reversed_ ? 1 : 0, 2, step.bits.from(level + 1)),
                      has_bit(bit, !is_reversed_)};
        by_warp[r] = combine_pairs(by_warp[r]);
        items_[r] = by_warp[r][0];
      }
    }
    return earlier;
  }

  /// Of the totals `first`, `first + stride` and so on, the one that some bits of this thread's number pick.
  Item own_block(const Items& totals, size_t first, size_t stride, std::span<const int> bits) {
    if (bits.empty()) return totals[first];
    Item low = own_block(totals, first, 2 * stride, bits.subspan(1));
    return select(has_bit(bits[0]), own_block(totals, first + stride, 2 * stride, bits.subspan(1)), low);
  }

  /// Extends a prefix for each of `items_` by all that comes before that item, through the steps from `at` on.
  std::vector<Prefix> scan_tiers(size_t at, std::vector<Prefix> prefixes) {
    if (at == steps_.size()) return prefixes;
    std::vector<int> live = live_registers(folded_);
    do {
      const AxisStep& step = steps_[at];
      std::vector<Items> by_warp = step.place == Place::Warps ? exchange(step) : std::vector<Items>();
      for (size_t level = 0; level < step.bits.size(); ++level) {
        uint32_t within_block = folded_;
        std::vector<Prefix> earlier = merge_blocks(step, level, by_warp);
        for (int r : live) prefixes[r] = join(earlier[r & ~within_block], prefixes[r]);
      }
    } while (++at < steps_.size() && !steps_[at].starts_tier);
    uint32_t within_tier = folded_;
    std::vector<Prefix> before = scan_tiers(at, std::vector(items_.size(), nothing()));
    for (int r : live) prefixes[r] = join(before[r & ~within_tier], prefixes[r]);
    return prefixes;
  }

  Lowering& lowering_;
  Builder& builder_;
  const Op& op_;
  std::vector<AxisStep> steps_;
  Items items_;
  /// The register bits that are done with: the item with zeros there stands for all.
  uint32_t folded_ = 0;
  int64_t scratch_offset_;
  bool is_symmetric_;
  bool is_reversed_;
};

}  // namespace

void lower_reduction(Lowering& lowering, const Op& op) {
  Folder folder(lowering, op);
  op.code == Opcode::Reduce ? folder.reduce() : folder.scan();
}

}  // namespace tegula::gpu::lower
