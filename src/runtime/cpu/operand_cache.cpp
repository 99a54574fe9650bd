#include "runtime/cpu/operand_cache.h"

#include <sys/mman.h>

#include <algorithm>

#include "support/bits.h"

namespace tegula::cpu {

OperandCache::~OperandCache() {
  if (storage_) munmap(storage_, sizeof *storage_);
}

void OperandCache::Ring::forget() { *this = {serial, serial, slots, next_slot, needed}; }

void OperandCache::begin_launch(size_t sites, const History& history) {
  ring_bytes_ = (most_bytes / static_cast<int64_t>(sites)) & -int64_t{abi::arena_alignment};
  for (size_t site = 0; site < rings_.size(); ++site)
    rings_[site] = {rings_[site].serial, rings_[site].serial, history[site]};
}

void OperandCache::end_launch(History& history) const {
  // A thread that came too late for any work has learnt nothing.
  for (size_t site = 0; site < rings_.size(); ++site)
    if (rings_[site].serial != rings_[site].forgotten && history[site] != rings_[site].needed)
      history[site] = rings_[site].needed;
}

void OperandCache::forget(int64_t begin, int64_t end) {
  for (Ring& ring : rings_)
    if (begin < ring.end && ring.begin < end) ring.forget();
}

int64_t OperandCache::age(const Entry& entry) const {
  const Ring& ring = rings_[entry.site];
  return entry.serial <= ring.forgotten ? INT64_MAX : ring.serial - entry.serial;
}

OperandCache::Entry& OperandCache::find(const abi::OperandRequest& request) {
  uint64_t hash = request.site;
  for (uint64_t word : request.key) hash = mix_hash(hash, word);
  Entry* first = &storage_->table[(hash >> 32) % (table_size / probes) * probes];
  Entry* oldest = first;
  for (Entry* entry = first; entry != first + probes; ++entry) {
    if (entry->site == request.site && entry->key == request.key) return *entry;
    if (age(*entry) > age(*oldest)) oldest = entry;
  }
  return *oldest = {request.key, request.site, 0, -1};
}

uintptr_t OperandCache::recall(const abi::OperandRequest& request, uintptr_t scratch) {
  if (storage_ == nullptr) {
    void* memory = mmap(nullptr, sizeof *storage_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return scratch;
    madvise(memory, most_bytes, MADV_HUGEPAGE);
    storage_ = static_cast<Storage*>(memory);
  }
  Ring& ring = rings_[request.site];
  int64_t* serial_in_slot = storage_->serial_in_slot[request.site];
  auto address = [&](int64_t slot) {
    return reinterpret_cast<uintptr_t>(storage_->operands + request.site * ring_bytes_ + slot * request.bytes);
  };

  Entry& entry = find(request);
  if (int64_t distance = age(entry); distance != INT64_MAX) {
    if (int64_t wanted = distance + request.held; wanted <= std::min(ring_bytes_ / request.bytes, most_slots))
      ring.needed = std::max(ring.needed, wanted);
    ring.slots = std::max(ring.slots, ring.needed);
    // A slot that is about to be taken would not last until it is used.
    if (entry.slot >= 0 && serial_in_slot[entry.slot] == entry.serial &&
        (entry.slot - ring.next_slot + ring.slots) % ring.slots >= request.held - 1)
      return address(entry.slot) | abi::is_packed;
  }

  entry.serial = ++ring.serial;
  entry.slot = -1;
  if (ring.slots == 0) return scratch;
  ring.begin = std::min(ring.begin, request.begin);
  ring.end = std::max(ring.end, request.end);
  if (ring.next_slot == ring.slots) ring.next_slot = 0;
  entry.slot = ring.next_slot++;
  serial_in_slot[entry.slot] = entry.serial;
  return address(entry.slot);
}

}  // namespace tegula::cpu
