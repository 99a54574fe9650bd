#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "ir/function.h"

namespace tegula::testing {

/// A random tile-level function over integers and pointers, built without folding, that stores values to its first
/// argument as 64-bit words. The same seed gives the same function and arguments.
class RandomFunction {
 public:
  /// A value, and the word at which its elements begin. In a loop the last iteration's are kept.
  struct Observation {
    ir::Value value;
    size_t offset;
  };
  /// What a word holds if nothing was stored to it.
  static constexpr int64_t untouched = 0x5A5A5A5A5A5A5A5B;

  struct Settings {
    /// Storing every value checks an analysis best; storing few leaves a pass more to do.
    bool observes_all = false;
    int scale = 1;  ///< Multiplies the extents, which are otherwise at most 16.
  };
  RandomFunction(uint64_t seed, Settings settings);

  /// Calls `launch` with the arguments' bits, and returns the words that it stored.
  std::vector<int64_t> run(const std::function<void(std::span<const uint64_t>)>& launch) const;

  /// The same, by interpreting this function or a rewritten one.
  std::vector<int64_t> run(const ir::Function& version) const;

  ir::Function function;
  std::vector<Observation> observations;

 private:
  class Generator;

  std::vector<uint64_t> arguments_;
  size_t words_ = 0;
};

}  // namespace tegula::testing
