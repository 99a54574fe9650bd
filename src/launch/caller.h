#pragma once

#include <functional>
#include <memory>

#include "runtime/device.h"

namespace tegula::launch {

/// Where memory is, or where a kernel runs: a GPU's ordinal, or one of these.
using Place = int16_t;
inline constexpr Place on_host = -1;
inline constexpr Place nowhere = -2;   ///< Of a stand-in for an array, good only for compiling.
inline constexpr Place anywhere = -3;  ///< Of memory that the kernel is trusted to reach.

inline runtime::Device& device_at(Place place) {
  return place >= 0 ? runtime::gpu_device(place) : runtime::host_device();
}

/// "cpu", "cuda:0" or "hip:0".
std::string name_of(Place place);
/// Returns when the work that the stream has now is done.
void await(runtime::Device& device, runtime::Stream stream);

/// Memory for a short while.
struct Scratch {
  uint64_t address = 0;  ///< 0 if there was none to be had.
  std::shared_ptr<void> owner;
};

/// What a launch may ask of the language that it came from. Finding an array's bounds can take time, so it is done only
/// where they are needed.
class Caller {
 public:
  virtual ~Caller() = default;

  /// All that a kernel may reach through an array, given `Operand::source`.
  virtual runtime::Storage storage_of(const void* array) const = 0;
  /// From the array's lowest element to its highest, which may be a small part of the storage.
  virtual runtime::Storage view_of(const void* array) const { return storage_of(array); }
  /// Runs work that may last and needs nothing of the language, whose other threads may go on meanwhile.
  virtual void stand_by(const std::function<void()>& work) const { work(); }
  /// The same for the very run of a kernel, or of one part of its grid.
  virtual void stand_by_for_run(const std::function<void()>& run) const { stand_by(run); }
  virtual Scratch borrow(Place place, size_t bytes) const;
};

}  // namespace tegula::launch
