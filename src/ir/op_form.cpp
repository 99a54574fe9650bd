#include "ir/op_form.h"

#include <algorithm>

#include "support/error.h"

namespace tegula::ir {
namespace {

std::vector<std::string_view> words_of(std::string_view text) {
  std::vector<std::string_view> words;
  while (!text.empty()) {
    words.push_back(text.substr(0, text.find(' ')));
    text.remove_prefix(std::min(text.size(), words.back().size() + 1));
  }
  return words;
}

OpForm read_form(const OpInfo& op) {
  OpForm form;
  form.takes_more_operands = op.operands.ends_with("...");
  form.fixed_operands = words_of(op.operands).size() - form.takes_more_operands;
  for (std::string_view word : words_of(op.attributes)) {
    if (word == "text") {
      form.takes_text = true;
      continue;
    }
    bool is_list = word.ends_with("[]");
    if (is_list) word.remove_suffix(2);
    size_t key = std::ranges::find(all_attributes(), word, &AttrInfo::text) - all_attributes().begin();
    TEGULA_ASSERT(key < all_attributes().size());
    form.keys[key] = true;
    form.list_keys[key] = is_list;
  }
  return form;
}

}  // namespace

const OpForm& form_of(Opcode code) {
  static const auto forms = [] {
    std::vector<OpForm> all;
    for (const OpInfo& op : all_ops()) all.push_back(read_form(op));
    return all;
  }();
  return forms[static_cast<size_t>(code)];
}

const std::vector<std::string_view>& spellings_of(Attr key) {
  static const auto spellings = [] {
    std::vector<std::vector<std::string_view>> all;
    for (const AttrInfo& attribute : all_attributes()) all.push_back(words_of(attribute.spellings));
    return all;
  }();
  return spellings[static_cast<size_t>(key)];
}

std::string_view name_of(Level level) {
  constexpr std::string_view names[] = {"tile", "scheduled", "thread"};
  return names[static_cast<size_t>(level)];
}

}  // namespace tegula::ir
