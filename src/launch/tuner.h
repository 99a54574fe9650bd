#pragma once

#include <variant>

#include "launch/trials.h"
#include "support/error.h"

namespace tegula::launch {

/// One choice among configurations, in the terms that all languages share.
struct Contest {
  std::vector<std::string> configs;  ///< As text.
  /// All else that the choice depends on, the device aside: the kernel, the key, and the constants outside it. If it is
  /// empty, the choice is not kept on disk.
  std::string circumstances;
  Place place = on_host;

  /// Prepares a configuration's launch through `Trials::note`. An error waits for `measure`. Null if all have been.
  std::function<void(size_t config)> note;
  /// Compiles a configuration, and returns whether it is usable.
  std::function<bool(size_t config)> is_usable;
  /// Through `Trials`. A configuration that is not usable takes an infinite time.
  std::function<Times(size_t config)> measure;
  /// Whether `measure` gives the kernel's time and does nothing else, so that a forecast can stand in for it.
  bool may_screen = true;
};

struct Verdict {
  size_t best = 0;  ///< The first, if none is usable; its launch then shows why.
  std::vector<Times> times;
  bool was_stored = false;
};

Verdict tune(const Contest& contest, Trials& trials, const Caller& caller);

/// Whether an error only makes a configuration lose. Any other is the user's to see.
bool disqualifies(const Error& error);
/// Whether choices are kept on disk, given what they are by default.
bool keeps_choices(bool by_default);

/// The indices of the `top_k` candidates with the least estimates, best first. A fraction is one of `all_configs`.
/// Those that cannot be estimated, and so have minus infinity, come on top.
std::vector<size_t> most_promising(size_t candidates, size_t all_configs, std::variant<int64_t, double> top_k,
                                   const std::function<double(size_t)>& estimate);

}  // namespace tegula::launch
