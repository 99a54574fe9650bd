#include <charconv>
#include <cmath>
#include <cstdio>

#include "api/compilation.h"
#include "api/constants.h"
#include "api/layers.h"
#include "api/lookup_table.h"
#include "api/snapshot.h"
#include "api/stopwatch.h"
#include "runtime/cache_store.h"
#include "support/error.h"
#include "support/fork.h"
#include "support/sha256.h"
#include "support/system.h"

namespace tegula::api {
namespace {

class Config {
 public:
  explicit Config(const standalone::NamedValues& values) {
    for (const auto& [name, value] : values) values_.emplace_back(name, constant_of(value));
  }

  ArgumentList after(std::span<const tegula_argument> given) const {
    ArgumentList arguments(given);
    for (const auto& [name, value] : values_) arguments.push_back(tegula_named(name.c_str(), *value));
    return arguments;
  }

  std::string spell(bool with_options = true) const {
    std::vector<std::string> items;
    for (const auto& [name, value] : values_)
      if (with_options || !find_option(name)) items.push_back(concat(name, "=", api::spell(*value)));
    return join(items, ", ");
  }

 private:
  std::vector<std::pair<std::string, Constant>> values_;
};

/// What makes a configuration infinitely slow. Any other error is the user's to see.
bool is_unusable(const Error& error) {
  ErrorKind kind = error.kind();
  return kind == ErrorKind::OutOfResources || kind == ErrorKind::StaticAssert || kind == ErrorKind::Assembler;
}

struct Candidate {
  Config config;
  std::optional<Preparation> preparation;  ///< Nothing if it is unusable.
};

std::optional<size_t> read_choice(const std::string& record, size_t count) {
  std::string text = record.empty() ? "" : runtime::read_cached(record).value_or("");
  size_t index = count;
  std::from_chars(text.data(), text.data() + text.size(), index);
  return index < count ? std::optional(index) : std::nullopt;
}

/// Times a kernel's configurations once for each key, and launches the fastest.
class Autotuner : public Layer {
 public:
  Autotuner(std::shared_ptr<const Kernel> kernel, standalone::Autotuning tuning)
      : Layer(std::move(kernel)), tuning_(std::move(tuning)), is_key_(parameters.size()) {
    // As in Triton, a key that names no parameter is ignored.
    for (const std::string& key : tuning_.key)
      if (std::optional<size_t> index = find_parameter(*this, key)) is_key_[*index] = true;
    for (const auto* names : {&tuning_.reset_to_zero, &tuning_.restore_value})
      for (const std::string& array : *names)
        if (!find_parameter(*this, array))
          fail(ErrorKind::Argument, name, " has no parameter '", array,
               "', which reset_to_zero or restore_value names");
  }

  void launch(const tegula_launch& launch) const override {
    Binding binding(*this, arguments_of(launch));
    Key key = key_of(binding, launch);
    const Config* config = chosen_.find(key);
    if (!config) {
      // Two threads that timed at once would disturb each other.
      std::lock_guard lock(turn_);
      if (config = chosen_.find(key); !config) config = &chosen_.add(key, tune(binding, launch));
    }
    inner->launch(with_arguments(launch, config->after(arguments_of(launch))));
  }

  Preparation prepare(const tegula_launch& launch) const override {
    Preparation all;
    for (const Candidate& candidate : compile_all(Binding(*this, arguments_of(launch)), launch)) {
      if (!candidate.preparation) continue;
      const auto& [accesses, identity] = *candidate.preparation;
      all.accesses.insert(all.accesses.end(), accesses.begin(), accesses.end());
      all.identity += identity;
    }
    return all;
  }

 private:
  bool counts_in_key(const Binding& binding, size_t index) const {
    return binding.values[index] && (is_key_[index] || is_array(*binding.values[index]));
  }

  Key key_of(const Binding& binding, const tegula_launch& launch) const {
    Key key{address_of(&device_of(*this, launch))};
    for (size_t index = 0; index < parameters.size(); ++index) {
      if (!counts_in_key(binding, index)) continue;
      key.push_back(index);
      append_value(key, *binding.values[index]);
    }
    return key;
  }

  std::string spell_key(const Binding& binding) const {
    std::vector<std::string> items;
    for (size_t index = 0; index < parameters.size(); ++index)
      if (counts_in_key(binding, index))
        items.push_back(concat(parameters[index].name, "=", spell(*binding.values[index])));
    return join(items, ", ");
  }

  std::vector<standalone::NamedValues> prune(const Binding& binding) const {
    if (!tuning_.prune) return tuning_.configs;
    standalone::NamedValues given;
    for (size_t index = 0; index < parameters.size(); ++index)
      if (binding.values[index]) given.emplace_back(parameters[index].name, visible_value(*binding.values[index]));
    return tuning_.prune(given);
  }

  void refuse_conflicts(const Binding& binding, const standalone::NamedValues& config) const {
    for (const auto& [chosen, value] : config) {
      std::optional<size_t> index = find_parameter(*this, chosen);
      std::optional<Option> option = find_option(chosen);
      if ((index && binding.values[*index]) || (option && binding.options.get(*option)))
        fail(ErrorKind::Argument, name, ": the autotuner chooses ", chosen, ", so the launch must not");
    }
  }

  /// Throws the first one's error if none is usable.
  std::vector<Candidate> compile_all(const Binding& binding, const tegula_launch& launch) const {
    std::vector<Candidate> candidates;
    for (const standalone::NamedValues& config : prune(binding)) {
      refuse_conflicts(binding, config);
      candidates.push_back({Config(config)});
    }
    std::exception_ptr first_failure;
    run_in_parallel(candidates.size(), [&](size_t index) {
      auto& [config, preparation] = candidates[index];
      try {
        preparation = inner->prepare(with_arguments(launch, config.after(arguments_of(launch))));
      } catch (const Error& error) {
        if (!is_unusable(error)) throw;
        if (index == 0) first_failure = std::current_exception();
      }
    });
    if (std::ranges::none_of(candidates, [](const Candidate& each) { return each.preparation.has_value(); }))
      std::rethrow_exception(first_failure);
    return candidates;
  }

  /// Empty if choices are not to be kept.
  std::string record_name(const Binding& binding, std::span<const Candidate> candidates,
                          const tegula_device& device) const {
    if (environment("TRITON_CACHE_AUTOTUNING") == "0") return {};
    const runtime::DeviceProperties& properties = device.device.properties();
    std::string text = concat(properties.name, " ", properties.multiprocessors, "\n", spell_key(binding), "\n");
    for (const auto& [config, preparation] : candidates)
      text += concat(config.spell(), " ", preparation ? preparation->identity : "", "\n");
    return sha256(text) + "/autotune.txt";
  }

  void each_named(const Binding& binding, std::span<const std::string> names,
                  const std::function<void(const tegula_argument&)>& visit) const {
    for (const std::string& array : names)
      if (const tegula_argument* given = binding.values[*find_parameter(*this, array)])
        visit(tegula_named(array.c_str(), *given));
  }

  Config tune(const Binding& binding, const tegula_launch& launch) const {
    std::vector<Candidate> candidates = compile_all(binding, launch);
    if (tuning_.configs.size() == 1) return candidates[0].config;
    tegula_device& device = device_of(*this, launch);
    std::string record = record_name(binding, candidates, device);
    std::optional<size_t> best = candidates.size() == 1 ? 0 : read_choice(record, candidates.size());

    Snapshot snapshot(device, launch.stream);
    each_named(binding, tuning_.reset_to_zero, [&](const tegula_argument& array) { snapshot.add_zeroed(array); });
    auto leave_no_trace = [&] {
      snapshot.restore();
      await(device.device, address_of(launch.stream));
    };
    if (!best || !candidates[*best].preparation) {
      each_named(binding, tuning_.restore_value, [&](const tegula_argument& array) { snapshot.add(array); });
      for (const Candidate& candidate : candidates)
        if (candidate.preparation) snapshot.add_updated(candidate.preparation->accesses);
      try {
        best = fastest(candidates, launch, snapshot);
      } catch (...) {
        leave_no_trace();
        throw;
      }
      if (!record.empty()) runtime::write_cached(record, concat(*best, " ", candidates[*best].config.spell(), "\n"));
    }
    leave_no_trace();
    if (environment_flag("TRITON_PRINT_AUTOTUNING"))
      std::puts(concat("Tuned ", name, " for (", spell_key(binding),
                       "); best config selected: ", candidates[*best].config.spell())
                    .c_str());
    return candidates[*best].config;
  }

  size_t fastest(std::span<const Candidate> candidates, const tegula_launch& launch, const Snapshot& snapshot) const {
    constexpr int first_samples = 3;
    // A configuration whose first samples all take this many times the best so far gets no more.
    constexpr double clear_loss = 1.25;
    constexpr double budget_seconds = 0.02, most_samples = 40;

    Stopwatch stopwatch(device_of(*this, launch), launch.stream);
    std::vector<std::string> tried;
    double best_time = INFINITY;
    size_t best = 0;
    for (size_t index = 0; index < candidates.size(); ++index) {
      const auto& [config, preparation] = candidates[index];
      if (!preparation) continue;
      // On the CPU, configurations that differ only in warps or stages are one and the same launch.
      std::string identity = preparation->identity + config.spell(false);
      if (std::ranges::count(tried, identity) != 0) continue;
      tried.push_back(identity);

      ArgumentList arguments = config.after(arguments_of(launch));
      auto run = [&] { inner->launch(with_arguments(launch, arguments)); };
      auto restore = [&] { snapshot.restore(); };
      std::vector<double> times;
      try {
        restore();
        run();
        double each = stopwatch.measure(times, first_samples, run, restore);
        if (std::ranges::min(times) < clear_loss * best_time)
          stopwatch.measure(times, static_cast<int>(std::min(budget_seconds / each, most_samples)), run, restore);
      } catch (const Error& error) {
        if (!is_unusable(error)) throw;
        continue;
      }
      if (double time = median_of(times); time < best_time) {
        best_time = time;
        best = index;
      }
    }
    return best;
  }

  standalone::Autotuning tuning_;
  std::vector<bool> is_key_;
  mutable TurnLock turn_;
  mutable LookupTable<Config> chosen_;
};

}  // namespace

std::shared_ptr<const Kernel> with_autotuning(std::shared_ptr<const Kernel> kernel, standalone::Autotuning tuning) {
  return std::make_shared<Autotuner>(std::move(kernel), std::move(tuning));
}

}  // namespace tegula::api
