#pragma once

#include <atomic>
#include <cstdint>
#include <memory>

#include "cpu/target.h"

namespace tegula::cpu {

/// Hands out the programs of one launch to threads, each exactly once.
///
/// Each thread starts on a stretch of its own, since neighbours share data. It takes ever smaller bites of that, and
/// then of the others' stretches, which evens out the finish. Programs that may wait for one another form one stretch
/// and are claimed singly, so that they start in order.
class Shares {
 public:
  Shares(uint64_t programs, int threads, bool in_order);

  struct Claim {
    uint64_t first;
    uint64_t count;  ///< 0 if all are taken.
  };
  /// The stretch for a thread to start on.
  int join() { return stretch_count_ == 1 ? 0 : joined_++ % stretch_count_; }
  /// Moves on to another stretch if this one is used up.
  Claim claim(int& stretch);
  bool all_claimed() const;

 private:
  struct alignas(cache_line) Stretch {
    std::atomic<uint64_t> next;
    uint64_t end;
  };

  int stretch_count_;
  /// A claim takes this fraction of what is left of a stretch.
  uint64_t divisor_;
  std::atomic<int> joined_ = 0;
  Stretch only_;
  std::unique_ptr<Stretch[]> several_;
  Stretch* stretches_ = &only_;
};

}  // namespace tegula::cpu
