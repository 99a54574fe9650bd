#pragma once

#include <concepts>
#include <string>
#include <string_view>

namespace tegula {

inline void append_text(std::string& out, std::string_view text) { out += text; }
inline void append_text(std::string& out, char letter) { out += letter; }
template <std::integral Integer>
void append_text(std::string& out, Integer number) {
  out += std::to_string(number);
}

/// Joins strings, integers and anything else with an `append_text` overload. Far cheaper to compile than <format>.
template <typename... Parts>
std::string concat(const Parts&... parts) {
  std::string out;
  (append_text(out, parts), ...);
  return out;
}

template <typename Range>
std::string join(const Range& items, std::string_view separator) {
  std::string out;
  bool first = true;
  for (const auto& item : items) {
    if (!first) out += separator;
    first = false;
    append_text(out, item);
  }
  return out;
}

}  // namespace tegula
