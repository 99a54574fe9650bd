#pragma once

#include <cmath>
#include <map>

#include "launch/private_copies.h"
#include "launch/screening.h"
#include "launch/stopwatch.h"

namespace tegula::launch {

/// The median of a launch's times, and their 20% and 80% quantiles, in milliseconds.
using Times = std::vector<double>;

/// Runs a kernel for the tuner, and spares the user's memory: putting that back afterwards would undo what other
/// threads, streams and processes had written meanwhile. It takes the first of these ways that serves.
///
/// 1. The kernel runs on private copies of what it writes, once a run with checks has shown that it stays within them.
/// 2. It runs with its writes masked off.
/// 3. If the user has said how to undo it, it runs in place, as in Triton.
/// 4. It does not run, and counts as slower than any that does.
///
/// Each function is given a call that launches or prepares the kernel in the usual way, and diverts that.
class Trials : Diversion {
 public:
  using Call = std::function<void()>;
  /// The milliseconds of a launch that has not run. Infinity would say that it cannot.
  static constexpr double untimed = 1e9;

  /// `kernel` is as in `Variant::Outline`.
  explicit Trials(const void* kernel) : kernel_(kernel) {}

  /// Notes the code that the call prepares, for `compile_noted`, and returns its identity. With `for_trials`, also the
  /// code that trying it takes.
  std::string note(const Call& prepare, bool for_trials = true);
  /// How many launches have been noted and not compiled.
  size_t noted() const { return noted_.size(); }
  /// On all cores. Errors are left for whoever uses the code. With `screens`, it passes over the launches that are
  /// hopeless beside the others. Returns for each whether it was.
  std::vector<bool> compile_noted(const Caller& caller, bool screens = false);
  /// Compiles and loads what the call prepares, and throws what stops that.
  void load(const Call& prepare);

  /// Allows trials in place. The arrays of these parameters are put back after each, with those that the kernel names
  /// in its writes; and `between` is called from one to the next.
  void declare(std::vector<std::string> restored, Call between) {
    restored_ = std::move(restored);
    between_ = std::move(between);
  }

  /// For a timer of the user's.
  void run_once(const Call& launch);
  /// Spends about `budget` milliseconds on a launch that may still win, or a usual amount if that is 0.
  Times time(const Call& launch, double budget = 0);
  /// Whether every launch so far has really run.
  bool has_run_all() const { return has_run_all_; }
  /// Waits for what the trials have queued, and gives their memory back.
  void finish(const Caller& caller);

 private:
  enum class Mode : uint8_t { Note, NoteForTrials, Load, Once, Time };
  /// What a variant needs only for trials with certain arguments. The codes may be null.
  struct Extras {
    std::shared_ptr<const Variant> variant;
    std::vector<std::pair<bool, bool>> effects;  ///< Whether each slot is read, and written, as far as copies go.
    std::string tiles;                           ///< The same for variants that differ only in their options.
    bool can_be_copied = true;
    std::shared_ptr<const Code> muted, muted_general, checked;
  };

  struct Noted {
    std::shared_ptr<const Code> code, for_trials;
    std::optional<Screening::Entrant> entrant;
  };

  void prepare(const Variant& variant, const Request& request) override;
  void launch(const Variant& variant, const Request& request) override;
  void divert(Mode mode, const Call& call);
  const Extras& extras_of(const Variant& variant, const Request& request);
  static std::optional<Footprint> footprint_for(const Extras& extras, const Request& request);
  bool stays_within(const Extras& extras, const Footprint& footprint, const Request& request, const std::string& name,
                    runtime::Launch trial);
  bool try_in_place(const Extras& extras, const Request& request, const std::string& name, const Call& run);
  void measure(const std::string& name, const Request& request, const Call& fill, const Call& run);

  const void* kernel_;
  std::vector<std::string> restored_;
  Call between_;  ///< Null unless trials may run in place.
  Mode mode_ = Mode::Note;
  double budget_ = 0;
  std::map<std::pair<const Variant*, std::string>, Extras> extras_;
  std::map<std::string, std::shared_ptr<const Code>> checked_;  ///< By `Extras::tiles`.
  std::map<std::string, bool> stays_within_;
  std::vector<Noted> noted_;
  std::string identity_;
  Times latest_;
  std::map<std::string, Times> measured_;
  double best_ = INFINITY;
  bool has_run_all_ = true;
  PrivateCopies copies_;
  std::optional<Stopwatch> stopwatch_;
  std::optional<std::pair<Place, runtime::Stream>> queue_;
};

}  // namespace tegula::launch
