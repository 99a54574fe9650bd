#include "api/options.h"

#include "api/arguments.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::api {

std::optional<Option> find_option(std::string_view name) {
  for (size_t index = 0; index < std::size(option_names); ++index)
    if (option_names[index] == name) return static_cast<Option>(index);
  return std::nullopt;
}

void Options::set(Option option, const tegula_argument& argument) {
  constexpr int64_t most = 1024;
  if (argument.kind == TEGULA_NONE) return;
  auto index = static_cast<size_t>(option);
  bool is_flag = option >= Option::FpFusion && option <= Option::PlainAbi;
  int64_t value = is_flag ? argument.value.integer != 0 : argument.value.integer;
  if ((argument.kind != TEGULA_INTEGER && argument.kind != TEGULA_BOOL) || value < 0 || value > most)
    fail(ErrorKind::Argument, option_names[index], " must be ",
         is_flag ? "true or false" : concat("an integer from 0 to ", most), ", not ", api::spell(argument));
  if (option == Option::NumWarps && !is_power_of_two(value))
    fail(ErrorKind::Argument, "num_warps must be a power of 2, not ", value);
  stored_[index] = static_cast<uint16_t>(value + 1);
}

std::string Options::spell() const {
  std::string text;
  for (size_t index = 0; index < std::size(option_names); ++index)
    if (stored_[index] != 0) text += concat(", ", option_names[index], "=", stored_[index] - 1);
  return text;
}

}  // namespace tegula::api
