#pragma once

#include <list>

#include "api/devices.h"
#include "api/kernel.h"

namespace tegula::api {

/// One copy of each storage that the autotuner's trial runs would corrupt.
class Snapshot {
 public:
  /// For a kernel that runs on this device and stream.
  Snapshot(tegula_device& device, tegula_stream stream) : device_(device), stream_(address_of(stream)) {}

  /// Adds what is both read and written, through one argument or two.
  void add_updated(std::span<const Access> accesses);
  /// Takes a named argument, and throws an `Error` if it is an array of unknown size.
  void add(const tegula_argument& array);
  /// Has `restore` clear an array, from its address to the end of its storage.
  void add_zeroed(const tegula_argument& array);

  void restore() const;

 private:
  struct Range {
    uint64_t begin;
    size_t size;
  };
  struct Copy {
    uint64_t original;
    Allocation memory;

    Copy(const Range& range, runtime::Device& place) : original(range.begin), memory(place, range.size) {}
  };

  static Range storage_of(const tegula_argument& array);

  tegula_device& device_;
  runtime::Stream stream_;
  std::list<Copy> copies_;
  std::vector<Range> zeroed_;
};

}  // namespace tegula::api
