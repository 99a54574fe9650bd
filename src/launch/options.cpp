#include "launch/options.h"

#include "support/bits.h"
#include "support/error.h"
#include "support/system.h"

namespace tegula::launch {
namespace {

constexpr int64_t largest_count = 1024;

}  // namespace

std::optional<Option> find_option(std::string_view name) {
  for (const OptionRow& row : option_rows)
    if (row.name == name) return static_cast<Option>(&row - option_rows);
  return std::nullopt;
}

std::vector<Option> number_options() {
  std::vector<Option> options;
  for (const OptionRow& row : option_rows)
    if (row.is_number()) options.push_back(static_cast<Option>(&row - option_rows));
  return options;
}

void refuse_option(Option option, std::string_view given) {
  const OptionRow& row = row_of(option);
  std::string wanted = row.kind == OptionRow::Count  ? concat("an integer from 0 to ", largest_count)
                       : row.kind == OptionRow::Flag ? "true or false"
                       : row.kind == OptionRow::Text ? "a string"
                                                     : "pairs of a name and a path";
  fail(ErrorKind::Argument, row.name, " must be ", wanted, ", not ", given);
}

void Options::set(Option option, int64_t number) {
  if (row_of(option).kind == OptionRow::Flag) number = number != 0;
  if (number < 0 || number > largest_count) refuse_option(option, concat(number));
  if (option == Option::NumWarps && !is_power_of_two(number))
    fail(ErrorKind::Argument, "num_warps must be a power of 2, not ", number);
  auto [word, shift, mask] = field_of(option);
  numbers_[word] = (numbers_[word] & ~(mask << shift)) | static_cast<uint64_t>(number + 1) << shift;
}

Options Options::settled() const {
  Options all = *this;
  for (Option option : number_options()) {
    const OptionRow& row = row_of(option);
    bool is_in_environment = row.variable && !environment(row.variable).empty();
    int usual = is_in_environment ? environment_flag(row.variable) : row.usual;
    // Libraries pass debug=False as a matter of course, which must not silence the user's variable.
    if (!get(option) || (option == Option::Debug && usual)) all.set(option, usual);
  }
  if (architecture.empty()) all.architecture = environment(row_of(Option::Architecture).variable);
  return all;
}

void Options::append_to(Key& key) const {
  for (uint64_t word : numbers_) key.push_back(word);
  key.push_back(libraries.size() << 1 | uint64_t{!architecture.empty()});
  if (!architecture.empty()) append_letters(key, architecture);
  for (const auto& [name, path] : libraries) {
    append_letters(key, name);
    append_letters(key, path);
  }
}

std::string Options::spell() const {
  std::string text;
  for (Option option : number_options())
    if (std::optional<int> value = get(option)) text += concat(", ", row_of(option).name, "=", *value);
  return text;
}

}  // namespace tegula::launch
