#include "api/stopwatch.h"

#include <algorithm>
#include <chrono>

#include "support/error.h"

namespace tegula::api {

Stopwatch::Stopwatch(tegula_device& device, tegula_stream stream)
    : device_(device.device), stream_(address_of(stream)) {
  constexpr size_t flush_bytes = 256 << 20;
  try {
    if (!device.is_host) flush_.emplace(device_, flush_bytes);
  } catch (const Error&) {  // On a full device, times with a warm cache are better than none.
  }
}

double Stopwatch::measure(std::vector<double>& times, int repeats, const std::function<void()>& call,
                          const std::function<void()>& prepare) {
  auto started = std::chrono::steady_clock::now();
  std::vector<std::unique_ptr<runtime::Event>> events(2 * static_cast<size_t>(repeats));
  for (auto& event : events) event = device_.make_event();
  for (size_t i = 0; i < events.size(); i += 2) {
    if (prepare) prepare();
    if (flush_) device_.zero(flush_->address(), flush_->size(), stream_);
    events[i]->record(stream_);
    call();
    events[i + 1]->record(stream_);
  }
  for (size_t i = 0; i < events.size(); i += 2) times.push_back(events[i + 1]->seconds_since(*events[i]));
  return std::chrono::duration<double>(std::chrono::steady_clock::now() - started).count() / std::max(repeats, 1);
}

double median_of(std::vector<double> times) {
  std::ranges::sort(times);
  return (times[(times.size() - 1) / 2] + times[times.size() / 2]) / 2;
}

}  // namespace tegula::api
