#include "api/call.h"
#include "api/constants.h"
#include "api/dtypes.h"
#include "api/layers.h"
#include "launch/lookup_table.h"

namespace tegula::api {
namespace {

/// Stands for a parameter in a set of them. The last bit stands for all that are left.
uint64_t bit_of(size_t parameter) { return uint64_t{1} << std::min<size_t>(parameter, 63); }

void append_addresses(Key& key, const tegula_argument& argument) {
  if (is_array(argument)) key.push_back(base_of(argument));
  if (argument.kind == TEGULA_TUPLE)
    for (const tegula_argument& item : items_of(argument)) append_addresses(key, item);
}

/// Evaluating a rule takes microseconds, so its results are remembered by the arguments that it has ever looked at.
class HeuristicKernel : public Layer {
 public:
  HeuristicKernel(std::shared_ptr<const Kernel> kernel, standalone::Heuristic heuristic)
      : Layer(std::move(kernel)), heuristic_(std::move(heuristic)) {}

  void launch(const tegula_launch& launch) const override {
    Constant kept;
    inner->launch(with_arguments(launch, complete(launch, kept)));
  }

  void prepare(const tegula_launch& launch) const override {
    Constant kept;
    inner->prepare(with_arguments(launch, complete(launch, kept)));
  }

 private:
  static constexpr size_t most_remembered = 1 << 14;

  ArgumentList complete(const tegula_launch& launch, Constant& kept) const {
    Binding binding = bind_arguments(*this, arguments_of(launch));
    const Constant* result = results_.find(key_of(binding, consulted_));
    if (!result) result = &(kept = evaluate(binding));

    ArgumentList arguments;
    for (const tegula_argument& argument : arguments_of(launch))
      if (!argument.name || argument.name != heuristic_.name) arguments.push_back(argument);
    arguments.push_back(tegula_named(heuristic_.name.c_str(), **result));
    return arguments;
  }

  static Key key_of(const Binding& binding, uint64_t consulted) {
    Key key{consulted};
    binding.options.append_to(key);
    for (size_t index = 0; index < binding.values.size(); ++index) {
      if ((consulted & bit_of(index)) == 0) continue;
      if (const tegula_argument* argument = binding.values[index]) {
        append_value(key, *argument);
        append_addresses(key, *argument);
      } else {
        key.push_back(0);
      }
    }
    return key;
  }

  Constant evaluate(const Binding& binding) const {
    uint64_t consulted = 0;
    Constant result = constant_of(heuristic_.compute([&](std::string_view name) -> std::optional<frontend::Value> {
      if (std::optional<size_t> index = find(name)) {
        consulted |= bit_of(*index);
        return binding.values[*index] ? std::optional(visible_value(*binding.values[*index])) : std::nullopt;
      }
      std::optional<Option> option = launch::find_option(name);
      std::optional<int> value = option && binding.has(*option) ? binding.options.get(*option) : std::nullopt;
      return value ? std::optional(frontend::Value::integer(*value)) : std::nullopt;
    }));
    consulted = consulted_ |= consulted;
    if (results_.size() < most_remembered) results_.add(key_of(binding, consulted), result);
    return result;
  }

  standalone::Heuristic heuristic_;
  mutable std::atomic<uint64_t> consulted_ = 0;
  mutable launch::LookupTable<Constant> results_;
};

}  // namespace

frontend::Value visible_value(const tegula_argument& argument) {
  if (is_array(argument)) return standalone::array_value(dtype_of(argument.dtype), base_of(argument));
  if (argument.kind != TEGULA_TUPLE) return value_of(argument);
  Constant checked = own_copy(argument);  // It refuses a tuple that holds itself.
  std::vector<frontend::Value> items;
  for (const tegula_argument& item : items_of(*checked)) items.push_back(visible_value(item));
  return frontend::Value::tuple(std::move(items));
}

std::shared_ptr<const Kernel> with_heuristic(std::shared_ptr<const Kernel> kernel, standalone::Heuristic heuristic) {
  return std::make_shared<HeuristicKernel>(std::move(kernel), std::move(heuristic));
}

}  // namespace tegula::api
