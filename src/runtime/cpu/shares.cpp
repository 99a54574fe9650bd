#include "runtime/cpu/shares.h"

#include <algorithm>

namespace tegula::cpu {

Shares::Shares(uint64_t programs, int threads, bool in_order)
    : stretch_count_(in_order ? 1 : threads),
      divisor_(in_order       ? UINT64_MAX
               : threads == 1 ? 1
                              : 8) {
  if (stretch_count_ > 1) {
    several_ = std::make_unique<Stretch[]>(stretch_count_);
    stretches_ = several_.get();
  }
  uint64_t first = 0;
  for (int i = 0; i < stretch_count_; ++i) {
    stretches_[i].next.store(first, std::memory_order_relaxed);
    first += (programs - first) / (stretch_count_ - i);
    stretches_[i].end = first;
  }
}

Shares::Claim Shares::claim(int& stretch) {
  if (divisor_ == 1) {  // One thread takes all, and needs no atomic update to do so.
    uint64_t first = only_.next.load(std::memory_order_relaxed);
    only_.next.store(only_.end, std::memory_order_relaxed);
    return {first, only_.end - first};
  }
  for (int tried = 0; tried < stretch_count_; ++tried, stretch = (stretch + 1) % stretch_count_) {
    auto& [next, end] = stretches_[stretch];
    for (uint64_t first = next; first < end;) {
      uint64_t count = std::max<uint64_t>((end - first) / divisor_, 1);
      if (next.compare_exchange_weak(first, first + count)) return {first, count};
    }
  }
  return {0, 0};
}

bool Shares::all_claimed() const {
  return std::all_of(stretches_, stretches_ + stretch_count_, [](const Stretch& one) { return one.next == one.end; });
}

}  // namespace tegula::cpu
