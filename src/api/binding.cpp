#include "api/binding.h"

#include "api/arguments.h"
#include "api/devices.h"
#include "api/errors.h"

namespace tegula::api {
namespace {

/// The first GPU that an array is on; else the CPU if one is there.
tegula_device* find_device(std::span<const tegula_argument> arguments, int depth) {
  tegula_device* host = nullptr;
  for (const tegula_argument& argument : arguments) {
    tegula_device* device = is_array(argument)              ? argument.device
                            : argument.kind == TEGULA_TUPLE ? find_device(items_of(argument, depth), depth + 1)
                                                            : nullptr;
    if (device && !device->is_host) return device;
    if (device) host = device;
  }
  return host;
}

}  // namespace

Binding::Binding(const Kernel& kernel, std::span<const tegula_argument> arguments) : values(kernel.parameters.size()) {
  size_t position = 0;
  for (; position < arguments.size() && !arguments[position].name; ++position) {
    if (position == values.size())
      fail(ErrorKind::Argument, kernel.name, " takes ", values.size(), " arguments, but was given more");
    values[position] = &arguments[position];
  }
  for (const tegula_argument& argument : arguments.subspan(position)) {
    if (!argument.name) fail(ErrorKind::Argument, kernel.name, ": an argument without a name follows a named one");
    std::string_view name = argument.name;
    std::optional<size_t> index = find_parameter(kernel, name);
    std::optional<Option> option = !index || argument.kind == TEGULA_INTEGER ? find_option(name) : std::nullopt;
    if (!index && !option)
      fail(ErrorKind::Argument, kernel.name, " has no parameter '", name, "', and no option has that name");
    if ((index && values[*index]) || (option && options.get(*option)))
      fail(ErrorKind::Argument, kernel.name, " was given argument '", name, "' twice");
    if (index) values[*index] = &argument;
    if (option) options.set(*option, argument);
  }
}

void Binding::complete(const Kernel& kernel) {
  for (size_t i = 0; i < values.size(); ++i) {
    if (!values[i]) values[i] = kernel.parameters[i].default_value.get();
    if (!values[i]) fail(ErrorKind::Argument, kernel.name, " is missing argument '", kernel.parameters[i].name, "'");
  }
}

std::optional<size_t> find_parameter(const Kernel& kernel, std::string_view name) {
  // From the end, where the parameters that are given by name usually are.
  for (size_t index = kernel.parameters.size(); index-- > 0;)
    if (kernel.parameters[index].name == name) return index;
  return std::nullopt;
}

std::span<const tegula_argument> arguments_of(const tegula_launch& launch) {
  return list_of(launch.arguments, launch.argument_count, "the list of arguments");
}

tegula_device& device_of(const Kernel& kernel, const tegula_launch& launch) {
  tegula_device* device = launch.device ? launch.device : find_device(arguments_of(launch), 0);
  if (!device) fail(ErrorKind::Argument, kernel.name, ": no argument says which device it is on, so the launch must");
  return *device;
}

}  // namespace tegula::api
