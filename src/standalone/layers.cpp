#include <algorithm>

#include "standalone/file_host.h"
#include "standalone/program.h"
#include "standalone/python/natives.h"

namespace tegula::standalone {
namespace {

std::vector<std::string> names_in(Interpreter& in, const Value& sequence) {
  std::vector<std::string> names;
  if (is_given(sequence))
    for (const Value& name : in.members(sequence)) names.push_back(text_of(name));
  return names;
}

Record& config_of(const Value& value) {
  if (type_name(value) != "Config") reject("@autotune needs a list of Config, which holds this ", type_name(value));
  return *as<Record>(value);
}

NamedValues constants_of(Interpreter& in, const Value& config) {
  NamedValues constants = entries_of(config_of(config));
  for (auto& [name, value] : constants) value = in.frozen(value);
  return constants;
}

/// Pruning may change what it is given.
std::vector<Value> copy_configs(Interpreter& in, Record& settings) {
  std::vector<Value> configs = is_given(settings["configs"]) ? in.iterate(settings["configs"]) : std::vector<Value>();
  if (configs.empty()) configs.push_back(in.call(*find_native("triton.Config"), {{make<Dict>()}}));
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

std::vector<NamedValues> prune(Interpreter& in, Record& settings, NamedValues arguments) {
  for (auto& [name, value] : arguments) value = in.thawed(value);
  std::vector<Value> configs = copy_configs(in, settings);
  // A `perf_model` only spares trials, so it is not asked.
  if (const Value& pruning = settings["prune_configs_by"]; is_given(pruning)) {
    Value early = in.call(in.attribute(known(pruning), "get"), {{Value::string("early_config_prune")}});
    if (!early.is_none() && configs.size() > 1)
      configs =
          in.iterate(in.call(early, {{make<List>(configs), make_dict(arguments)}, keywords_for(early, arguments)}));
    if (configs.empty()) reject("early_config_prune must leave a configuration");
  }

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
  return in.frozen(in.call(rule, {{arguments}}));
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
    layers.emplace_back(std::move(tuning));
  }
  return layers;
}

}  // namespace tegula::standalone
