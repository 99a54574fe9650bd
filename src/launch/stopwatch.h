#pragma once

#include <functional>
#include <span>
#include <vector>

#include "launch/caller.h"

namespace tegula::launch {

/// Times calls by a device's own clock. On a GPU each starts with a cold L2; clearing it also keeps the device busy
/// while the call is queued.
class Stopwatch {
 public:
  Stopwatch(Place place, runtime::Stream stream, const Caller& caller);

  /// Adds the seconds of `repeats` calls to `times`, and returns the wall time that each took with all that goes with
  /// it. `prepare` runs before each call, and is not timed.
  double measure(std::vector<double>& times, int repeats, const Caller& caller, const std::function<void()>& call,
                 const std::function<void()>& prepare = nullptr);
  bool clears_cache() const { return flush_.address != 0; }

 private:
  runtime::Device& device_;
  runtime::Stream stream_;
  Scratch flush_;  ///< On a full device there is none, and times with a warm cache are better than no times.
};

/// Interpolates linearly between neighbours.
double quantile_of(std::vector<double> times, double quantile);

}  // namespace tegula::launch
