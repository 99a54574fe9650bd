#pragma once

#include <map>
#include <optional>

#include "launch/variant.h"

namespace tegula::launch {

/// What a launch may do through one of its arrays.
struct Use {
  size_t slot;
  runtime::Storage view, storage;
  bool reads, writes;
};

/// The stretches of the user's memory that a trial must have copies of: all that it writes, and all that overlaps that.
struct Footprint {
  struct Region {
    runtime::Storage bounds;
    bool is_read;
    std::vector<size_t> slots;
    /// Whether some array is copied without the rest of its storage, which a kernel is free to reach all the same.
    bool is_narrowed = false;
  };

  std::vector<Region> regions;
};

/// Nothing if the extent of a written array is unknown.
std::optional<Footprint> footprint_of(std::span<const Use> uses);

/// Memory that stands in for the user's. It is kept from trial to trial.
class PrivateCopies {
 public:
  /// Points the launch's arrays at copies that are aligned and overlap as they do. Returns false, and changes nothing,
  /// if there is not enough memory.
  bool redirect(const Footprint& footprint, const Request& request, Words& words, Storages& storage);
  /// Takes the memory alone.
  bool reserve(const Footprint& footprint, const Request& request);
  /// Brings the copies that the kernel reads up to date, in the stream's order.
  void fill(const Footprint& footprint, const Request& request) const;
  /// The other way, after a trial in place.
  void put_back(const Footprint& footprint, const Request& request) const;

 private:
  using Bounds = std::pair<uint64_t, uint64_t>;
  uint64_t address_of(const Footprint::Region& region) const;

  std::map<Bounds, Scratch> copies_;
};

}  // namespace tegula::launch
