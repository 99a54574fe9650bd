#include "launch/private_copies.h"

#include <unistd.h>

#include <algorithm>

namespace tegula::launch {
namespace {

using runtime::Storage;

/// A copy's address equals the original's modulo this, so that both lie alike in cache lines and pages.
constexpr uint64_t period = 4096;
/// After each copy, for kernels that overrun their storage a little and get away with it where allocators round up.
constexpr uint64_t slack = 4096;

bool is_known(const Storage& bounds) { return bounds.end != Storage().end; }
uint64_t size_of(const Storage& bounds) { return bounds.end - bounds.begin; }

/// The whole storage where that costs little more than the view.
Storage extent_of(const Use& use) {
  constexpr uint64_t small = 16 << 20;
  bool is_cheap = !is_known(use.view) || size_of(use.storage) <= std::max(small, 2 * size_of(use.view));
  return is_known(use.storage) && is_cheap ? use.storage : use.view;
}

/// The host grants more than it has, and then kills the process that uses it.
uint64_t spare_host_bytes() {
  constexpr uint64_t most = 1 << 30;
  return std::min<uint64_t>(most, sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 8);
}

}  // namespace

std::optional<Footprint> footprint_of(std::span<const Use> uses) {
  std::vector<Use> known;
  for (const Use& use : uses) {
    if (is_known(extent_of(use)))
      known.push_back(use);
    else if (use.writes)
      return std::nullopt;
  }
  std::ranges::sort(known, {}, [](const Use& use) { return extent_of(use).begin; });

  Footprint footprint;
  for (size_t first = 0, last = 0; first < known.size(); first = last) {
    Footprint::Region region{extent_of(known[first]), false, {}};
    bool is_written = false;
    for (; last < known.size() && (last == first || extent_of(known[last]).begin < region.bounds.end); ++last) {
      const Use& use = known[last];
      region.bounds.end = std::max(region.bounds.end, extent_of(use).end);
      region.is_read |= use.reads;
      region.slots.push_back(use.slot);
      is_written |= use.writes;
      region.is_narrowed |= size_of(extent_of(use)) != size_of(use.storage);
    }
    if (is_written) footprint.regions.push_back(std::move(region));
  }
  return footprint;
}

uint64_t PrivateCopies::address_of(const Footprint::Region& region) const {
  uint64_t start = copies_.at({region.bounds.begin, region.bounds.end}).address;
  return start + (region.bounds.begin - start) % period;
}

bool PrivateCopies::reserve(const Footprint& footprint, const Request& request) {
  uint64_t total = 0;
  for (const Footprint::Region& region : footprint.regions) total += size_of(region.bounds);
  if (request.place == on_host && total > spare_host_bytes()) return false;
  for (const Footprint::Region& region : footprint.regions) {
    Scratch& copy = copies_[{region.bounds.begin, region.bounds.end}];
    if (!copy.address) copy = request.caller.borrow(request.place, period + size_of(region.bounds) + slack);
    if (!copy.address) return false;
  }
  return true;
}

bool PrivateCopies::redirect(const Footprint& footprint, const Request& request, Words& words, Storages& storage) {
  if (!reserve(footprint, request)) return false;
  for (const Footprint::Region& region : footprint.regions) {
    uint64_t address = address_of(region);
    for (size_t slot : region.slots) {
      words[slot] += address - region.bounds.begin;
      storage[slot] = {address, address + size_of(region.bounds) + (region.is_narrowed ? 0 : slack)};
    }
  }
  return true;
}

void PrivateCopies::fill(const Footprint& footprint, const Request& request) const {
  for (const Footprint::Region& region : footprint.regions)
    if (region.is_read)
      device_at(request.place).copy(address_of(region), region.bounds.begin, size_of(region.bounds), request.stream);
}

void PrivateCopies::put_back(const Footprint& footprint, const Request& request) const {
  for (const Footprint::Region& region : footprint.regions)
    device_at(request.place).copy(region.bounds.begin, address_of(region), size_of(region.bounds), request.stream);
}

}  // namespace tegula::launch
