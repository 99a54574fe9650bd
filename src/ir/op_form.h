#pragma once

#include <bitset>
#include <string_view>
#include <vector>

#include "ir/attributes.h"
#include "ir/opcode.h"

namespace tegula::ir {

/// The op table's columns of operands and attributes, read once for the printer, the parser and the verifier.
struct OpForm {
  size_t fixed_operands = 0;
  bool takes_more_operands = false;
  bool takes_text = false;
  std::bitset<256> keys;
  std::bitset<256> list_keys;

  bool takes(Attr key) const { return keys[static_cast<size_t>(key)]; }
  bool takes_list(Attr key) const { return list_keys[static_cast<size_t>(key)]; }
};

const OpForm& form_of(Opcode code);
/// The names of an enumeration's values; empty for other attributes.
const std::vector<std::string_view>& spellings_of(Attr key);
std::string_view name_of(Level level);

}  // namespace tegula::ir
