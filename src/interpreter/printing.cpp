#include "interpreter/printing.h"

#include <bit>
#include <cstdio>
#include <string>

#include "support/bits.h"

namespace tegula::interpreter {
namespace {

using ir::Scalar;

template <typename Argument>
std::string formatted(const std::string& format, Argument argument) {
  int size = std::snprintf(nullptr, 0, format.c_str(), argument);
  std::string text(size > 0 ? size : 0, '\0');
  std::snprintf(text.data(), text.size() + 1, format.c_str(), argument);
  return text;
}

/// One value, by a conversion such as `%08llx`. The value's type stands in for the length that the conversion gives.
std::string convert(std::string_view conversion, Scalar type, uint64_t bits) {
  std::string flags(conversion.substr(0, conversion.find_first_not_of("%-+ #.0123456789")));
  char kind = conversion.back();
  auto is_one_of = [&](std::string_view kinds) { return kinds.find(kind) != std::string_view::npos; };
  if (type == Scalar::F64) return formatted(flags + (is_one_of("aAeEfFgG") ? kind : 'f'), std::bit_cast<double>(bits));
  if (kind == 'p') return formatted("0x%llx", bits);
  if (is_one_of("ouxX")) return formatted(flags + "ll" + kind, bits);
  return formatted(flags + "lld", sign_extend(bits, bit_width(type)));
}

}  // namespace

void print_element(std::string_view format, std::span<const Scalar> types, std::span<const uint64_t> values) {
  std::string out;
  size_t next = 0;
  while (!format.empty()) {
    size_t last = format[0] == '%' ? format.find_first_not_of("-+ #.0123456789hlzj", 1) : std::string_view::npos;
    if (last == std::string_view::npos || format[last] == '%' || next == values.size()) {
      out += format[0];
      format.remove_prefix(format.starts_with("%%") ? 2 : 1);
    } else {
      out += convert(format.substr(0, last + 1), types[next], values[next]);
      format.remove_prefix(last + 1);
      ++next;
    }
  }
  std::fputs(out.c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace tegula::interpreter
