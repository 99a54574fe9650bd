#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "api/devices.h"

namespace tegula::api {

/// Times calls by a device's own clock. On a GPU each starts with a cold L2; clearing it also keeps the device busy
/// while the call is queued.
class Stopwatch {
 public:
  Stopwatch(tegula_device& device, tegula_stream stream);

  /// Adds the seconds of `repeats` calls to `times`, and returns the wall time that each took with all that goes with
  /// it. `prepare` runs before each call, and is not timed.
  double measure(std::vector<double>& times, int repeats, const std::function<void()>& call,
                 const std::function<void()>& prepare = nullptr);

 private:
  runtime::Device& device_;
  runtime::Stream stream_;
  std::optional<Allocation> flush_;
};

double median_of(std::vector<double> times);

}  // namespace tegula::api
