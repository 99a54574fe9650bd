#pragma once

#include <array>
#include <map>
#include <string>

#include "launch/variant.h"
#include "passes/count_work.h"

namespace tegula::launch {

/// What one launch does.
struct Work {
  std::string obstacle;  ///< Why it was not counted; the rest is then zero.
  /// The distinct bytes that it loads plus those that it stores: the least that memory has to move.
  int64_t bytes = 0;
  bool is_bound = false;  ///< Whether `bytes` may be too many.
  std::array<int64_t, passes::counter_count> counts{};
};

/// Counts the work of one variant's launches, by running its counting kernel on their arguments before they run.
/// Launches that must do the same work are counted once, and of many others ever fewer.
class WorkCounter {
 public:
  explicit WorkCounter(const Variant& variant);

  /// The arguments must have been checked.
  Work count(const Request& request);

 private:
  /// Where the maps of the launch's arrays lie in the tally.
  struct Plan {
    struct Map {
      uint64_t start, length, granule;
    };
    std::vector<passes::MarkedRange> ranges;
    std::vector<Map> maps;
    uint64_t bytes = 0;
    bool is_coarse = false;
  };

  void prepare();
  Plan plan_for(const Request& request) const;
  std::vector<uint64_t> key_of(const Plan& plan, const Request& request) const;
  Work run(const Plan& plan, const Request& request) const;

  std::shared_ptr<const Variant> variant_;
  passes::CountingKernel kernel_;
  std::vector<uint32_t> uses_;  ///< Of each parameter, by the counting kernel.
  std::unique_ptr<Code> code_;
  std::map<std::vector<uint64_t>, Work> known_;
  int64_t unknown_launches_ = 0;
  int64_t next_counted_ = 0;
};

}  // namespace tegula::launch
