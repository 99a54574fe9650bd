#include "launch/meter.h"

#include <sys/syscall.h>
#include <unistd.h>

#include <chrono>
#include <utility>

namespace tegula::launch {
namespace {

/// Puts the events around all the runs of a launch, and starts again after a wait to compile or to load.
class TimingCaller : public Caller {
 public:
  TimingCaller(const Request& request, runtime::Event& begin, runtime::Event& end)
      : request_(request), begin_(begin), end_(end) {}

  runtime::Storage storage_of(const void* array) const override { return request_.caller.storage_of(array); }
  void stand_by(const std::function<void()>& work) const override {
    has_begun_ = false;
    request_.caller.stand_by(work);
  }
  void stand_by_for_run(const std::function<void()>& run) const override {
    request_.caller.stand_by([&] {
      if (!std::exchange(has_begun_, true)) {
        end_.record(request_.stream);  // The driver's event is made at its first use, which must not be timed.
        begin_.record(request_.stream);
      }
      run();
      end_.record(request_.stream);
    });
  }

 private:
  const Request& request_;
  runtime::Event& begin_;
  runtime::Event& end_;
  mutable bool has_begun_ = false;
};

}  // namespace

void Meter::launch(const Variant& variant, const Request& request, int64_t tag) {
  const auto& [operands, caller, place, grid, stream] = request;
  runtime::Device& device = device_at(place);
  if (device.is_capturing(stream)) {
    variant.launch(request);
    ++captured_;
    return;
  }

  // The code that a long run settles on is the one to time.
  const Code& fastest = variant.fastest(request);
  fastest.on(place, caller);
  variant.check_arrays(request, fastest.artifact());
  Work work = counters_.try_emplace(&variant, variant).first->second.count(request);

  if (!latest_.contains({place, stream})) {
    Moment origin{device.make_event()};
    caller.stand_by([&] {
      origin.event->record(stream);
      origin.event->seconds_since(*origin.event);
      origin.time = std::chrono::duration<double>(std::chrono::steady_clock::now().time_since_epoch()).count();
    });
    latest_.try_emplace({place, stream}, std::move(origin));
  }
  Unread next{
      {tag, syscall(SYS_gettid), place, grid, stream, std::move(work)}, device.make_event(), device.make_event()};
  variant.launch({operands, TimingCaller(request, *next.begin, *next.end), place, grid, stream});
  unread_.push_back(std::move(next));
}

Meter::Reading Meter::read(const Caller& caller) {
  Unread oldest = std::move(unread_.front());
  unread_.pop_front();
  Reading& reading = oldest.reading;
  Moment& latest = latest_.at({reading.place, reading.stream});
  caller.stand_by([&] {
    reading.seconds = oldest.end->seconds_since(*oldest.begin);
    reading.start = latest.time + oldest.begin->seconds_since(*latest.event);
  });
  latest = {std::move(oldest.begin), reading.start};
  return std::move(reading);
}

}  // namespace tegula::launch
