#pragma once

#include <algorithm>
#include <atomic>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "support/bits.h"
#include "support/fork.h"

namespace tegula::launch {

/// A map from words to values that only grows. Finding takes no lock and writes nothing, so launches from many threads
/// do not slow each other. A value stays where it is for as long as the table lasts.
template <typename T>
class LookupTable {
 public:
  using Words = std::span<const uint64_t>;

  const T* find(Words key) const {
    const Slots* slots = current_.load(std::memory_order_acquire);
    const Entry* entry = slots ? probe(*slots, key).second : nullptr;
    return entry ? &entry->value : nullptr;
  }

  /// If another thread has added the key meanwhile, its value stands.
  const T& add(Words key, T value) {
    std::lock_guard lock(mutex_);
    if (const T* earlier = find(key)) return *earlier;
    if (generations_.empty() || 2 * entries_.size() >= generations_.back()->size()) grow();
    const Entry& entry = *entries_.emplace_back(new Entry{{key.begin(), key.end()}, std::move(value)});
    place(*generations_.back(), entry);
    return entry.value;
  }

  size_t size() const {
    std::lock_guard lock(mutex_);
    return entries_.size();
  }

 private:
  struct Entry {
    std::vector<uint64_t> key;
    T value;
  };
  using Slots = std::vector<std::atomic<const Entry*>>;

  /// The key's slot and entry, or a free slot.
  static std::pair<size_t, const Entry*> probe(const Slots& slots, Words key) {
    uint64_t hash = 0;
    for (uint64_t word : key) hash = mix_hash(hash, word);
    for (size_t index = hash >> 32;; ++index) {
      index &= slots.size() - 1;
      const Entry* entry = slots[index].load(std::memory_order_acquire);
      if (!entry || std::ranges::equal(entry->key, key)) return {index, entry};
    }
  }

  static void place(Slots& slots, const Entry& entry) {
    slots[probe(slots, entry.key).first].store(&entry, std::memory_order_release);
  }

  void grow() {
    Slots& slots = *generations_.emplace_back(new Slots(size_t{16} << generations_.size()));
    for (const auto& entry : entries_) place(slots, *entry);
    current_.store(&slots, std::memory_order_release);
  }

  mutable ForkSafeMutex mutex_;
  std::vector<std::unique_ptr<const Entry>> entries_;
  std::vector<std::unique_ptr<Slots>> generations_;  ///< Readers may still be in the old ones.
  std::atomic<const Slots*> current_ = nullptr;
};

}  // namespace tegula::launch
