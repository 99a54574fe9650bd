#include <algorithm>
#include <cmath>

#include "standalone/file_host.h"
#include "standalone/program.h"

namespace tegula::standalone {
namespace {

/// Python reads these at every launch, which an iterator would not survive.
std::vector<Value> listed_in(Interpreter& in, const Value& setting) {
  if (as<Iterator>(unwrapped(setting))) reject("@autotune needs a list here, not an iterator");
  return is_given(setting) ? in.iterate(in_any_order(in, setting)) : std::vector<Value>();
}

/// A launch has one kind of dtype.
Value constant_of(Interpreter& in, const Value& value) {
  return map_leaves(in.frozen(value), [](const Value& x) { return as<Boxed>(x) ? as<Boxed>(x)->held[0] : x; });
}

std::vector<std::string> names_in(Interpreter& in, const Value& sequence) {
  std::vector<std::string> names;
  for (const Value& name : listed_in(in, sequence)) names.push_back(text_of(name));
  return names;
}

Record& config_of(const Value& value) {
  if (type_name(value) != "Config") reject("@autotune needs a list of Config, which holds this ", type_name(value));
  return *as<Record>(value);
}

NamedValues constants_of(Interpreter& in, const Value& config) {
  NamedValues constants = entries_of(in.call(in.attribute(config, "all_kwargs"), {}));
  for (auto& [name, value] : constants) value = constant_of(in, value);
  return constants;
}

/// Pruning may change what it is given.
std::vector<Value> copy_configs(Interpreter& in, Record& settings) {
  std::vector<Value> configs = listed_in(in, settings["configs"]);
  if (configs.empty()) configs.push_back(call_native(in, "triton.Config", {make<Dict>()}));
  for (Value& config : configs) {
    config = make<Record>(config_of(config));
    Value& constants = (*as<Record>(config))["kwargs"];
    constants = make_dict(entries_of(constants));
  }
  return configs;
}

/// A launch here has no keywords of its own, so the function gets every argument that it can take as one.
NamedValues keywords_for(const Value& callee, const NamedValues& arguments) {
  const Function* function = as<Function>(callee);
  if (!function) return arguments;
  std::span<const Node* const> parameters = function->parameters();
  NamedValues keywords;
  for (const auto& argument : arguments) {
    auto takes = [&](const Node* parameter) {
      return parameter->text == "**" || function->module.syntax.names[parameter->slot] == argument.first;
    };
    auto taker = std::ranges::find_if(parameters, takes);
    if (taker != parameters.end() && (taker - parameters.begin() >= 2 || (*taker)->text == "**"))
      keywords.push_back(argument);
  }
  return keywords;
}

/// An entry of `prune_configs_by`, or None.
Value pruning_option(Interpreter& in, Record& settings, std::string name) {
  const Value& options = settings["prune_configs_by"];
  return is_given(options) ? in.call(in.attribute(known(options), "get"), {{Value::string(std::move(name))}}) : Value();
}

/// A model only spares trials, so a kernel can do without one that fails.
double estimate(Interpreter& in, const Value& model, NamedValues keywords) try {
  for (auto& [name, value] : keywords) value = in.thawed(value);
  Value time = unboxed(in.call(model, {{}, std::move(keywords)}));
  return time.number() && !std::isnan(time.number()->as_double()) ? time.number()->as_double() : -HUGE_VAL;
} catch (const Error&) {
  return -HUGE_VAL;
}

std::variant<int64_t, double> top_k_of(Interpreter& in, const Value& given) {
  if (given.is_none()) return 1.0;
  const frontend::Number* number = given.number();
  if (number && !number->is_float()) return integer_of(given);
  if (number && number->real <= 1) return number->real;
  reject("top_k must be a count or a fraction up to 1.0, not ", describe(in, given));
}

std::vector<NamedValues> prune(Interpreter& in, Record& settings, NamedValues arguments) {
  for (auto& [name, value] : arguments) value = in.thawed(value);
  std::vector<Value> configs = copy_configs(in, settings);
  if (Value early = pruning_option(in, settings, "early_config_prune"); !early.is_none() && configs.size() > 1)
    configs = in.iterate(in.call(early, {{make<List>(configs), make_dict(arguments)}, keywords_for(early, arguments)}));
  if (configs.empty()) reject("early_config_prune must leave a configuration");

  // Hooks cannot touch arrays here: one that tries fails, and one that gets through has nothing to do at a launch.
  std::vector<NamedValues> kept;
  for (const Value& config : configs) {
    kept.push_back(constants_of(in, config));
    auto run = [&](const Value& hook, NamedValues keywords) {
      if (!is_given(hook)) return;
      in.call(known(hook),
              {{in.binary(Operator::Or, make_dict(arguments), make_dict(kept.back()))}, std::move(keywords)});
    };
    run(config_of(config)["pre_hook"], {});
    run(settings["pre_hook"], {});
    run(settings["post_hook"], {{"exception", {}}});
  }
  return kept;
}

Value compute(Interpreter& in, const Value& rule, const Heuristic::Lookup& lookup) {
  Value arguments = make<LaunchArguments>(lookup);
  std::unique_ptr<LaunchArguments, void (*)(LaunchArguments*)> expire(as<LaunchArguments>(arguments),
                                                                      [](auto* held) { held->lookup = nullptr; });
  return constant_of(in, in.call(rule, {{arguments}}));
}

}  // namespace

std::vector<Layer> layers_of(const std::shared_ptr<Program>& program, Modules& modules, Value kernel) {
  auto locked = [program, &modules](auto work) {
    std::scoped_lock lock(program->mutex);
    FileHost host(modules);
    return work(host.interpreter);
  };
  FileHost host(modules);
  Interpreter& in = host.interpreter;
  std::vector<Layer> layers;
  for (; !kernel.object()->is_jit_function(); kernel = Value(as<Decorated>(kernel)->inner())) {
    Record& settings = as<Decorated>(kernel)->settings();
    if (settings.type == "heuristics") {
      for (const auto& entry : entries_of(settings["values"]))
        layers.emplace_back(Heuristic{entry.first, [locked, rule = entry.second](const Heuristic::Lookup& lookup) {
                                        return locked([&](Interpreter& in) { return compute(in, rule, lookup); });
                                      }});
      continue;
    }
    Autotuning tuning{.key = names_in(in, settings["key"]),
                      .reset_to_zero = names_in(in, settings["reset_to_zero"]),
                      .restore_value = names_in(in, settings["restore_value"])};
    for (const Value& config : copy_configs(in, settings)) tuning.configs.push_back(constants_of(in, config));
    tuning.prune = [locked, kernel](const NamedValues& arguments) {
      return locked([&](Interpreter& in) { return prune(in, as<Decorated>(kernel)->settings(), arguments); });
    };
    // Options that only Python could resolve are an error once `prune` is called.
    Value model = settings["prune_configs_by"].unset() ? Value() : pruning_option(in, settings, "perf_model");
    if (!model.is_none()) {
      tuning.top_k = top_k_of(in, pruning_option(in, settings, "top_k"));
      tuning.estimate = [locked, model](const NamedValues& keywords) {
        return locked([&](Interpreter& in) { return estimate(in, model, keywords); });
      };
    }
    layers.emplace_back(std::move(tuning));
  }
  return layers;
}

}  // namespace tegula::standalone
