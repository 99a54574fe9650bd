// Reductions and scans: within a thread, then across lanes by shuffles, then across warps through shared memory.

#include <algorithm>
#include <utility>

#include "gpu/lower/lowering.h"
#include "gpu/scratch.h"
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
        scratch_offset_(op.get(Attr::SharedOffset)) {
    for (Value operand : op.operands)
      for (size_t r = 0; r < items_.size(); ++r) items_[r].push_back(lowering.registers(operand)[r]);
  }

  void reduce() {
    int folded = 0;
    for (const AxisStep& step : steps_) {
      if (step.place == Place::Registers) folded |= static_cast<int>(step.mask());
      std::vector<Items> by_warp = step.place == Place::Warps ? exchange(items_, step) : std::vector<Items>();
      for (int r : live_registers(folded)) {
        if (step.place == Place::Registers && op_.get<Part>(Attr::Part) != Part::AcrossThreads)
          items_[r] = combine_all(items_of(items_, r, step));
        if (step.place == Place::Warps) items_[r] = combine_all(by_warp[r]);
        if (step.place == Place::Lanes)
          for (int bit : step.bits)
            items_[r] = combine(items_[r], shuffle(items_[r], Shuffle::Xor, builder_.i32(1 << bit)));
      }
    }
    Items results;
    for (int r : live_registers(folded)) results.push_back(items_[r]);
    define(results);
  }

  void scan() {
    Items results;
    for (const Prefix& prefix : prefixes(items_, 0)) results.push_back(prefix.item);
    define(steps_.empty() ? items_ : results);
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

  static Items items_of(const Items& items, int first, const AxisStep& step) {
    Items picked;
    for (int r : spanned(first, step.bits)) picked.push_back(items[r]);
    return picked;
  }

  Item combine(Item left, const Item& right) {
    left.append(right);
    return lowering_.lower_block(op_.regions[0], left);
  }

  /// As a tree, so that the steps do not all wait for one another.
  Item combine_all(Items items) {
    for (size_t count = items.size() / 2; count > 0; count /= 2)
      for (size_t i = 0; i < count; ++i) items[i] = combine(items[2 * i], items[2 * i + 1]);
    return items[0];
  }

  Item shuffle(Item item, Shuffle how, Value lane) {
    for (Value& value : item) value = lowering_.shuffle(value, how, lane);
    return item;
  }

  Item select(Value condition, Item if_true, const Item& if_false) {
    for (size_t i = 0; i < if_true.size(); ++i) if_true[i] = builder_.select(condition, if_true[i], if_false[i]);
    return if_true;
  }

  /// For each live register, the items of all the warps that the step spans, in the order of the axis.
  std::vector<Items> exchange(const Items& items, const AxisStep& step) {
    // The step's own bits come lowest in the scratch, so that a thread reads its peers' items as vectors.
    size_t peers = size_t{1} << step.bits.size();
    Layout::Bases own(log2_of(lowering_.team.threads()), 0);
    Layout::Bases first_peer = own;
    uint32_t next = 1;
    for (int bit : step.bits) own[bit] = std::exchange(next, 2 * next);
    for (size_t bit = 0; bit < own.size(); ++bit)
      if (!((step.copies | step.mask()) >> bit & 1)) own[bit] = first_peer[bit] = std::exchange(next, 2 * next);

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
      lowering_.store_elements(address, lowering_.is_first_copy(step.copies), {&items[r][operand], 1});
    });
    lowering_.synchronize();
    std::vector<Items> by_warp(items.size());
    scratch_offset_ = for_each_slot(first_peer, [&](size_t, Scalar element, int r, SharedAddress address) {
      by_warp[r].resize(peers);
      size_t width = std::min<size_t>(peers, 16 / byte_width(element));
      for (size_t peer = 0; peer < peers; address.offset += 16)
        for (Value value : lowering_.load_elements(address, element, width)) by_warp[r][peer++].push_back(value);
    });
    return by_warp;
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

  /// This thread's place among those that a step spans, counted in the scan's direction.
  Value position(const AxisStep& step) {
    Layout::Bases bases(log2_of(lowering_.team.threads()), 0);
    for (size_t i = 0; i < step.bits.size(); ++i) bases[step.bits[i]] = 1U << i;
    Value place = lowering_.apply_bases(bases, lowering_.thread_id());
    return builder_.apply_constant(Opcode::Xor, place, is_reversed() ? (1 << step.bits.size()) - 1 : 0);
  }
  bool is_reversed() const { return op_.get(Attr::Reverse) != 0; }

  // Each of these scans within one step's span: it sets the prefix there and returns the span's total.

  Item scan_registers(const Items& items, int first, const AxisStep& step, bool inclusive,
                      std::vector<Prefix>& within) {
    SmallVector<int, 16> numbers = spanned(first, step.bits);
    if (is_reversed()) std::ranges::reverse(numbers);
    Prefix running = nothing();
    for (int r : numbers) {
      Prefix after = join(running, just(items[r]));
      within[r] = inclusive ? after : running;
      running = after;
    }
    return running.item;
  }

  Item scan_lanes(Item item, const AxisStep& step, bool inclusive, Prefix& within) {
    Shuffle back = is_reversed() ? Shuffle::Down : Shuffle::Up;
    Value place = position(step);
    for (int distance = 1; distance < 1 << step.bits.size(); distance *= 2) {
      Item earlier = shuffle(item, back, builder_.i32(distance << step.bits[0]));
      item = select(builder_.compare(Compare::UGe, place, builder_.i32(distance)), combine(earlier, item), item);
    }
    within = inclusive ? just(item)
                       : Prefix{shuffle(item, back, builder_.i32(1 << step.bits[0])),
                                builder_.compare(Compare::Ne, place, builder_.i32(0))};
    Value first =
        builder_.apply_constant(Opcode::And, lowering_.thread_id(), (lowering_.team.lanes - 1) & ~step.mask());
    return shuffle(item, Shuffle::Index, builder_.apply_constant(Opcode::Or, first, is_reversed() ? 0 : step.mask()));
  }

  Item scan_warps(Items peers, const AxisStep& step, bool inclusive, Prefix& within) {
    if (is_reversed()) std::ranges::reverse(peers);
    Value place = builder_.apply_constant(Opcode::Add, position(step), inclusive ? 1 : 0);
    Item running = peers[0];
    within = {running, inclusive ? builder_.boolean(true) : builder_.compare(Compare::Ne, place, builder_.i32(0))};
    for (size_t peer = 1; peer < peers.size(); ++peer) {
      running = combine(running, peers[peer]);
      within.item =
          select(builder_.compare(Compare::UGt, place, builder_.i32(static_cast<int64_t>(peer))), running, within.item);
    }
    return running;
  }

  /// The prefix of each item along the steps from `level` on: with the item itself at level 0, else without.
  std::vector<Prefix> prefixes(const Items& items, size_t level) {
    std::vector<Prefix> within(items.size(), nothing());
    if (level == steps_.size()) return within;
    const AxisStep& step = steps_[level];
    uint32_t own_registers = step.place == Place::Registers ? step.mask() : 0;
    std::vector<Items> by_warp = step.place == Place::Warps ? exchange(items, step) : std::vector<Items>();
    Items totals(items.size());
    for (int r : live_registers(step.folded_registers | own_registers)) {
      if (step.place == Place::Registers) totals[r] = scan_registers(items, r, step, level == 0, within);
      if (step.place == Place::Lanes) totals[r] = scan_lanes(items[r], step, level == 0, within[r]);
      if (step.place == Place::Warps) totals[r] = scan_warps(by_warp[r], step, level == 0, within[r]);
    }
    std::vector<Prefix> before = prefixes(totals, level + 1);
    for (int r : live_registers(step.folded_registers)) within[r] = join(before[r & ~own_registers], within[r]);
    return within;
  }

  Lowering& lowering_;
  Builder& builder_;
  const Op& op_;
  std::vector<AxisStep> steps_;
  Items items_;
  int64_t scratch_offset_;
};

}  // namespace

void lower_reduction(Lowering& lowering, const Op& op) {
  Folder folder(lowering, op);
  op.code == Opcode::Reduce ? folder.reduce() : folder.scan();
}

}  // namespace tegula::gpu::lower
