#include "api/snapshot.h"

#include <algorithm>

#include "api/arguments.h"
#include "support/error.h"

namespace tegula::api {
namespace {

bool overlap(const tegula_argument& a, const tegula_argument& b) {
  auto bounds = [](const tegula_argument& array) {
    uint64_t begin = array.storage ? address_of(array.storage) : base_of(array);
    return runtime::Storage{begin, begin + (array.storage ? array.size : 1)};
  };
  return bounds(a).overlaps(bounds(b));
}

}  // namespace

Snapshot::Range Snapshot::storage_of(const tegula_argument& array) {
  if (!array.storage && base_of(array) != 0)
    fail(ErrorKind::Argument, "autotuning must undo what its trial runs write to '", array.name,
         "', and needs the size of its storage for that");
  return {address_of(array.storage), array.storage ? array.size : 0};
}

void Snapshot::add_updated(std::span<const Access> accesses) {
  for (const Access& target : accesses) {
    auto feeds = [&](const Access& source) { return source.read && overlap(source.array, target.array); };
    if (target.written && std::ranges::any_of(accesses, feeds)) add(target.array);
  }
}

void Snapshot::add(const tegula_argument& array) {
  if (!is_array(array) || (array.flags & TEGULA_READ_ONLY) != 0) return;
  Range range = storage_of(array);
  for (const Copy& copy : copies_)
    if (copy.original == range.begin && copy.memory.size() == range.size) return;
  try {
    copies_.emplace_back(range, device_.device);
  } catch (const Error&) {
    copies_.emplace_back(range, runtime::host_device());
  }
  device_.device.copy(copies_.back().memory.address(), range.begin, range.size, stream_);
}

void Snapshot::add_zeroed(const tegula_argument& array) {
  if (!is_array(array)) return;
  if (array.flags != 0)
    fail(ErrorKind::Argument, "reset_to_zero cannot clear '", array.name, "', which ",
         (array.flags & TEGULA_READ_ONLY) != 0 ? "is read-only" : "shares its storage with other elements");
  Range range = storage_of(array);
  zeroed_.push_back({base_of(array), range.size - (base_of(array) - range.begin)});
}

void Snapshot::restore() const {
  for (const Copy& copy : copies_)
    device_.device.copy(copy.original, copy.memory.address(), copy.memory.size(), stream_);
  for (const Range& range : zeroed_) device_.device.zero(range.begin, range.size, stream_);
}

}  // namespace tegula::api
