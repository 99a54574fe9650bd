#include "launch/tuner.h"

#include <algorithm>
#include <charconv>
#include <numeric>

#include "compiler/checks.h"
#include "launch/workers.h"
#include "runtime/cache_store.h"
#include "runtime/target_choice.h"
#include "support/build_id.h"
#include "support/sha256.h"
#include "support/system.h"

namespace tegula::launch {
namespace {

bool screens(const Contest& contest) { return contest.may_screen && !environment_flag("TEGULA_TIME_ALL_CONFIGS"); }

/// A file of the disk cache with a line of times for each configuration. Empty if there is to be none.
std::string record_name(const Contest& contest) {
  // Times with checks say little of those without.
  if (contest.circumstances.empty() || compiler::checks_requested()) return {};
  runtime::Device& device = device_at(contest.place);
  return sha256(concat(build_id(), "\n", runtime::choose_target(device), " ", device.properties().name, " ",
                       device.properties().multiprocessors, screens(contest) ? " screened\n" : "\n",
                       contest.circumstances, "\n", join(contest.configs, "\n"))) +
         "/autotune.txt";
}

void write_record(const std::string& name, std::span<const Times> all) {
  std::string text;
  for (const Times& times : all)
    for (const double& time : times) text += concat(spell_real(time), &time == &times.back() ? '\n' : ' ');
  runtime::write_cached(name, text);
}

/// Empty if it is missing or damaged.
std::vector<Times> read_record(const std::string& name) {
  std::string text = runtime::read_cached(name).value_or("");
  std::vector<Times> all;
  Times line;
  for (const char *at = text.data(), *end = at + text.size(); at != end; ++at) {
    auto [next, problem] = std::from_chars(at, end, line.emplace_back());
    if (problem != std::errc() || next == end) return {};
    if (*(at = next) == '\n') all.push_back(std::exchange(line, {}));
  }
  return all;
}

size_t fastest(const std::vector<Times>& times) { return std::ranges::min_element(times) - times.begin(); }

/// Returns which configurations are hopeless, and so were left unfinished.
std::vector<bool> compile_all(const Contest& contest, Trials& trials, const Caller& caller) {
  std::vector<size_t> first_launches{trials.noted()};
  for (size_t config = 0; config < contest.configs.size(); ++config) {
    if (contest.note) contest.note(config);
    first_launches.push_back(trials.noted());
  }
  // Behind a wrapper, a configuration may be several launches, of which the model could judge only each by itself.
  auto has_several = [](size_t first, size_t next) { return next - first > 1; };
  bool are_single = std::ranges::adjacent_find(first_launches, has_several) == first_launches.end();
  std::vector<bool> of_launches = trials.compile_noted(caller, are_single && screens(contest));
  std::vector<bool> is_hopeless;
  for (size_t config = 0; config < contest.configs.size(); ++config)
    is_hopeless.push_back(first_launches[config] != first_launches[config + 1] && of_launches[first_launches[config]]);
  return is_hopeless;
}

}  // namespace

Verdict tune(const Contest& contest, Trials& trials, const Caller& caller) {
  size_t count = contest.configs.size();
  if (count == 1) return {.times = {{0, 0, 0}}, .was_stored = true};
  std::string record = record_name(contest);
  // Whatever the record's name misses must not leave this process with a winner that it cannot run.
  if (std::vector<Times> stored = record.empty() ? std::vector<Times>() : read_record(record);
      stored.size() == count && contest.is_usable(fastest(stored)))
    return {fastest(stored), stored, true};

  std::vector<bool> is_hopeless = compile_all(contest, trials, caller);
  if (contest.place == on_host) caller.stand_by(await_background);
  Verdict verdict{.times = std::vector(count, Times(3, Trials::untimed))};
  auto measure_all = [&](bool hopeless) {
    for (size_t config = 0; config < count; ++config) {
      if (is_hopeless[config] != hopeless) continue;
      Times& times = verdict.times[config] = contest.measure(config);
      if (times.empty() || std::isnan(times[0])) times = {INFINITY};
    }
  };
  measure_all(false);
  // They were hopeless only beside a configuration that has turned out not to run.
  if (verdict.times[fastest(verdict.times)][0] >= Trials::untimed) measure_all(true);
  trials.finish(caller);
  verdict.best = fastest(verdict.times);
  if (!record.empty() && trials.has_run_all() && std::isfinite(verdict.times[verdict.best][0]))
    write_record(record, verdict.times);
  return verdict;
}

bool disqualifies(const Error& error) {
  ErrorKind kind = error.kind();
  return kind == ErrorKind::OutOfResources || kind == ErrorKind::StaticAssert || kind == ErrorKind::Assembler;
}

bool keeps_choices(bool by_default) {
  const char* variable = "TRITON_CACHE_AUTOTUNING";
  return environment(variable).empty() ? by_default : environment_flag(variable);
}

std::vector<size_t> most_promising(size_t candidates, size_t all_configs, std::variant<int64_t, double> top_k,
                                   const std::function<double(size_t)>& estimate) {
  const double* fraction = std::get_if<double>(&top_k);
  if (fraction && !(*fraction <= 1))
    fail(ErrorKind::Argument, "top_k must be a count or a fraction up to 1.0, not ", spell_real(*fraction));
  int64_t asked = fraction ? static_cast<int64_t>(std::max(*fraction, 0.0) * static_cast<double>(all_configs))
                           : std::get<int64_t>(top_k);
  auto kept = static_cast<size_t>(std::max<int64_t>(asked, 1));
  std::vector<size_t> order(candidates);
  std::iota(order.begin(), order.end(), 0);
  if (candidates <= kept) return order;
  std::vector<double> estimates;
  for (size_t index : order) estimates.push_back(estimate(index));
  std::ranges::stable_sort(order, {}, [&](size_t index) { return std::fmin(estimates[index], INFINITY); });
  order.resize(std::min<size_t>(candidates, kept + std::ranges::count(estimates, -INFINITY)));
  return order;
}

}  // namespace tegula::launch
