#include "frontend/syntax/names.h"

#include <algorithm>
#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

namespace tegula::frontend {
namespace {

struct Run {
  char32_t first, last, value;
};
struct Part {
  char32_t whole, part;
};
struct Pair {
  char32_t first, second, whole;
};

#include "frontend/syntax/name_tables.inc"

// A Hangul syllable is a leading consonant, a vowel and perhaps a trailing consonant, numbered in that order.
constexpr char32_t first_syllable = 0xAC00, first_leading = 0x1100, first_vowel = 0x1161, no_trailing = 0x11A7;
constexpr char32_t leadings = 19, vowels = 21, trailings = 28;

const Run* run_with(std::span<const Run> runs, char32_t code) {
  auto run = std::ranges::lower_bound(runs, code, {}, &Run::last);
  return run != runs.end() && run->first <= code ? &*run : nullptr;
}

/// Marks go in the order of their classes. Other characters have class 0.
char32_t class_of(char32_t code) {
  const Run* run = run_with(classes, code);
  return run ? run->value : 0;
}

/// Nothing if the text is not UTF-8.
std::optional<std::u32string> decoded(std::string_view text) {
  std::u32string codes;
  for (size_t at = 0; at < text.size();) {
    auto lead = static_cast<uint8_t>(text[at++]);
    int length = std::countl_one(lead);
    if (length == 1 || length > 4) return std::nullopt;
    char32_t code = lead & 0x7F >> length;
    for (; length > 1; --length) {
      if (at == text.size() || (text[at] & 0xC0) != 0x80) return std::nullopt;
      code = code << 6 | (text[at++] & 0x3F);
    }
    codes += code;
  }
  return codes;
}

/// Hangul syllables stay whole, since they would only be put together again.
std::u32string decomposed(const std::u32string& codes) {
  std::u32string parts;
  for (char32_t code : codes) {
    auto expansion = std::ranges::equal_range(expansions, code, {}, &Part::whole);
    for (const Part& row : expansion) parts += row.part;
    const Run* run = run_with(replacements, code);
    if (expansion.empty()) parts += run ? static_cast<char32_t>(run->value + (code - run->first)) : code;
  }
  auto is_mark = [](char32_t code) { return class_of(code) != 0; };
  for (auto end = parts.begin(); end != parts.end();) {
    auto begin = std::find_if(end, parts.end(), is_mark);
    end = std::find_if_not(begin, parts.end(), is_mark);
    std::ranges::stable_sort(begin, end, {}, class_of);
  }
  return parts;
}

std::optional<char32_t> composition_of(char32_t first, char32_t second) {
  if (first - first_leading < leadings && second - first_vowel < vowels)
    return first_syllable + ((first - first_leading) * vowels + (second - first_vowel)) * trailings;
  if (char32_t syllable = first - first_syllable;
      syllable < leadings * vowels * trailings && syllable % trailings == 0 && second - no_trailing - 1 < trailings - 1)
    return first + (second - no_trailing);
  for (const Pair& pair : std::ranges::equal_range(compositions, first, {}, &Pair::first))
    if (pair.second == second) return pair.whole;
  return std::nullopt;
}

std::u32string composed(const std::u32string& parts) {
  std::u32string codes;
  std::optional<size_t> base;
  for (char32_t part : parts) {
    bool reaches_base = base && (*base + 1 == codes.size() || class_of(codes.back()) < class_of(part));
    if (std::optional<char32_t> whole = reaches_base ? composition_of(codes[*base], part) : std::nullopt) {
      codes[*base] = *whole;
      continue;
    }
    if (class_of(part) == 0) base = codes.size();
    codes += part;
  }
  return codes;
}

}  // namespace

std::string normalized_name(std::string_view written) {
  bool is_ascii = std::ranges::none_of(written, [](char byte) { return (byte & 0x80) != 0; });
  std::optional<std::u32string> codes = is_ascii ? std::nullopt : decoded(written);
  if (!codes) return std::string(written);
  std::string name;
  for (char32_t code : composed(decomposed(*codes))) append_utf8(name, code);
  return name;
}

void append_utf8(std::string& out, char32_t code) {
  int extra = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
  constexpr uint8_t leads[] = {0, 0xC0, 0xE0, 0xF0};
  out += static_cast<char>(leads[extra] | code >> 6 * extra);
  while (extra-- > 0) out += static_cast<char>(0x80 | (code >> 6 * extra & 0x3F));
}

}  // namespace tegula::frontend
