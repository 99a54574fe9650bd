#include "launch/stopwatch.h"

#include <algorithm>
#include <chrono>
#include <cmath>

namespace tegula::launch {
namespace {

constexpr size_t flush_bytes = 256 << 20;

}  // namespace

Stopwatch::Stopwatch(Place place, runtime::Stream stream, const Caller& caller)
    : device_(device_at(place)),
      stream_(stream),
      flush_(place == on_host ? Scratch() : caller.borrow(place, flush_bytes)) {}

double Stopwatch::measure(std::vector<double>& times, int repeats, const Caller& caller,
                          const std::function<void()>& call, const std::function<void()>& prepare) {
  auto started = std::chrono::steady_clock::now();
  std::vector<std::unique_ptr<runtime::Event>> events(2 * static_cast<size_t>(repeats));
  for (auto& event : events) event = device_.make_event();
  for (size_t i = 0; i < events.size(); i += 2) {
    if (prepare) prepare();
    if (clears_cache()) device_.zero(flush_.address, flush_bytes, stream_);
    events[i]->record(stream_);
    call();
    events[i + 1]->record(stream_);
  }
  caller.stand_by([&] {
    for (size_t i = 0; i < events.size(); i += 2) times.push_back(events[i + 1]->seconds_since(*events[i]));
  });
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count() / std::max(repeats, 1);
}

double quantile_of(std::vector<double> times, double quantile) {
  std::ranges::sort(times);
  double position = quantile * static_cast<double>(times.size() - 1);
  auto below = static_cast<size_t>(position);
  return std::lerp(times[below], times[std::min(below + 1, times.size() - 1)], position - std::floor(position));
}

}  // namespace tegula::launch
