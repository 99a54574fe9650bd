#pragma once

#include <map>
#include <mutex>

#include "launch/variant.h"

namespace tegula::launch {

/// Spares a tuner the configurations that the cost model puts far behind another. Each is judged once it has a plan,
/// against the best so far, so those that stay in cost nothing more to compile.
class Screening {
 public:
  /// A configuration's launch, as far as its time depends on that.
  struct Entrant {
    std::shared_ptr<const Compilation> compilation;
    Occasion occasion;
    double programs = 0;  ///< For each multiprocessor.
    double iterations = 0;
    /// Forecasts compare only within one. It is empty where the length of each loop is known.
    std::string league;
  };

  /// Nothing if the model cannot judge it. `tiles` is equal for variants that differ only in their options.
  static std::optional<Entrant> entrant_for(const Variant& variant, const Request& request, const std::string& tiles);

  /// Compiles the entrant's code, or returns false if it is hopeless. Any number of threads may call it.
  bool admit(const Entrant& entrant, const Code& code);

 private:
  std::mutex mutex_;
  std::map<std::string, double> least_cycles_;  ///< By league.
};

}  // namespace tegula::launch
