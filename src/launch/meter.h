#pragma once

#include <deque>
#include <map>

#include "launch/work_counter.h"

namespace tegula::launch {

/// Times a program's own launches where they run, by the device's clock, and counts their work.
/// Threads must take turns, except inside `Caller::stand_by`.
class Meter {
 public:
  struct Reading {
    int64_t tag;
    int64_t thread;
    Place place;
    ir::Grid grid;
    runtime::Stream stream;
    Work work;
    double start = 0;  ///< In seconds of the steady clock, which all processes share.
    double seconds = 0;
  };

  Meter() = default;
  Meter(const Meter&) = delete;
  Meter& operator=(const Meter&) = delete;

  /// The grid must not be empty.
  void launch(const Variant& variant, const Request& request, int64_t tag);
  /// Waits for the oldest launch that has not been read. One thread at a time may.
  Reading read(const Caller& caller);
  size_t unread() const { return unread_.size(); }
  /// How many launches went into a graph. They have no readings.
  size_t captured() const { return captured_; }

 private:
  /// An event, and when it happened.
  struct Moment {
    std::unique_ptr<runtime::Event> event;
    double time = 0;
  };
  struct Unread {
    Reading reading;
    std::unique_ptr<runtime::Event> begin, end;
  };

  std::map<const Variant*, WorkCounter> counters_;
  /// A driver gives intervals as floats, so each start is measured from the one before.
  std::map<std::pair<Place, runtime::Stream>, Moment> latest_;
  std::deque<Unread> unread_;
  size_t captured_ = 0;
};

}  // namespace tegula::launch
