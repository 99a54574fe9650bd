// Strings: their methods, and turning values into them.

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "standalone/python/interpreter.h"

namespace tegula::standalone {
namespace {

constexpr std::string_view spaces = " \t\n\r\f\v\x1c\x1d\x1e\x1f";

/// Charges for text as it grows.
void append(Interpreter& in, std::string& out, std::string_view more) {
  in.spend(1 + std::ssize(more) / 16);
  out += more;
}

/// Unicode's cases and spaces are not known here.
std::string ascii_of(Interpreter& in, const Value& value) {
  std::string text;
  append(in, text, text_of(value));
  if (std::ranges::any_of(text, [](char c) { return c & 0x80; })) needs_python("this for letters outside ASCII");
  return text;
}

template <char first, int shift>
Value change_case(Interpreter& in, Values x) {
  std::string text = ascii_of(in, x[0]);
  for (char& c : text) c = static_cast<char>(c >= first && c < first + 26 ? c + shift : c);
  return Value::string(std::move(text));
}

template <bool at_start>
Value has_affix(Interpreter& in, Values x) {
  for (const Value& part : x[1].items() ? in.iterate(x[1]) : std::vector{x[1]})
    if (at_start ? text_of(x[0]).starts_with(text_of(part)) : text_of(x[0]).ends_with(text_of(part)))
      return Value::boolean(true);
  return Value::boolean(false);
}

Value join_all(Interpreter& in, Values x) {
  std::string text;
  std::string_view separator;
  for (const Value& item : in.iterate(x[1]))
    append(in, text, concat(std::exchange(separator, text_of(x[0])), text_of(item)));
  return Value::string(std::move(text));
}

Value split(Interpreter& in, Values x) {
  std::string_view rest = text_of(x[0]);
  bool at_spaces = !is_given(x[1]);
  if (at_spaces) ascii_of(in, x[0]);
  if (!at_spaces && text_of(x[1]).empty()) needs_python("an empty separator");
  in.spend(std::ssize(rest));
  std::vector<Value> pieces;
  for (size_t end = 0; end != std::string_view::npos;) {
    end = at_spaces ? rest.find_first_of(spaces) : rest.find(text_of(x[1]));
    if (!at_spaces || !rest.substr(0, end).empty()) pieces.push_back(Value::string(std::string(rest.substr(0, end))));
    if (end != std::string_view::npos) rest.remove_prefix(end + (at_spaces ? 1 : text_of(x[1]).size()));
  }
  return make<List>(std::move(pieces));
}

Value strip(Interpreter& in, Values x) {
  std::string text = ascii_of(in, x[0]);
  text.erase(text.find_last_not_of(spaces) + 1);
  return Value::string(text.erase(0, text.find_first_not_of(spaces)));
}

Value fill_in(Interpreter& in, Values x) {
  std::string_view pattern = text_of(x[0]);
  std::string text;
  for (int64_t next = 0, numbered = 0; !pattern.empty();) {
    bool doubled = pattern.starts_with("{{") || pattern.starts_with("}}");
    if (doubled || (pattern[0] != '{' && pattern[0] != '}')) {
      append(in, text, pattern.substr(0, 1));
      pattern.remove_prefix(doubled ? 2 : 1);
      continue;
    }
    size_t end = pattern.find('}');
    std::string_view field = pattern.substr(1, end - 1);
    std::string_view name = field.substr(0, field.find(':'));
    bool is_index = name.find_first_not_of("0123456789") == name.npos;
    int64_t place = name.empty() ? next++ : is_index ? ++numbered, name[0] - '0' : 0;
    if (end == 0 || end == pattern.npos || field.find('{') != field.npos || name.find_first_of("![.") != name.npos ||
        (is_index && name.size() > 1) || (next > 0 && numbered > 0))
      needs_python("this format");
    Value value =
        is_index ? in.subscript(x[1], Value::integer(place)) : in.subscript(x[2], Value::string(std::string(name)));
    append(in, text, format(in, value, field.substr(std::min(name.size() + 1, field.size()))));
    pattern.remove_prefix(end + 1);
  }
  return Value::string(std::move(text));
}

std::string to_source(Interpreter& in, const Value& value) {
  std::string text;
  if (value.string()) {
    append(in, text, *value.string());
    if (std::ranges::any_of(text, [](char c) { return c < ' ' || c > '~' || c == '\\' || c == '\''; }))
      needs_python("the escapes in this string");
    return concat("'", text, "'");
  }
  if (value.number() || value.is_none()) return in.evaluator->to_text(value);
  if (is_a(value, "constexpr")) return concat("constexpr[", format(in, unwrapped(value)), "]");
  if (!sequence_of(value) && !as<Dict>(value)) needs_python("the text of this ", type_name(value));
  std::vector<Value> items = in.iterate(value);
  for (const Value& item : items) {
    append(in, text, concat(text.empty() ? "" : ", ", to_source(in, item)));
    if (as<Dict>(value)) append(in, text, ": " + to_source(in, in.subscript(value, item)));
  }
  if (type_name(value) == "tuple") return concat("(", text, items.size() == 1 ? ",)" : ")");
  return as<Dict>(value) ? concat("{", text, "}") : concat("[", text, "]");
}

}  // namespace

constinit const NativeTable text_functions = {
    {"format", "value format_spec?",
     [](auto& in, Values x) { return Value::string(format(in, x[0], x[1].unset() ? "" : text_of(x[1]))); }},
    {"repr", "x", [](auto& in, Values x) { return Value::string(to_source(in, x[0])); }},
    {"str", "x?",
     [](auto& in, Values x) {
       return Value::string(x[0].unset() ? "" : is_a(x[0], "IntEnum") ? to_source(in, x[0]) : format(in, x[0]));
     }},
    {"str.endswith", "self suffix", has_affix<false>},
    {"str.format", "self *values **named", fill_in},
    {"str.join", "self items", join_all},
    {"str.lower", "self", change_case<'A', 32>},
    {"str.replace", "self old new",
     [](auto& in, Values x) { return text_of(x[1]), join_all(in, {{x[2], split(in, x)}}); }},
    {"str.split", "self / sep?", split},
    {"str.startswith", "self prefix", has_affix<true>},
    {"str.strip", "self", strip},
    {"str.upper", "self", change_case<'a', -32>},
};

const std::string& text_of(const Value& value) {
  if (!known(value).string()) reject("expected a string, not this ", type_name(value));
  return *value.string();
}

std::string describe(Interpreter& in, const Value& value) try { return to_source(in, value); } catch (const Error&) {
  if (as<Decorated>(value)) return describe(in, as<Decorated>(value)->inner());
  if (!value.object()) return in.evaluator->describe(value);
  return concat("<", type_name(value), as<Function>(value) ? " " + as<Function>(value)->node.text : "", ">");
}

std::string format(Interpreter& in, const Value& given, std::string_view specification) {
  const Value& value = is_a(given, "IntEnum") ? unboxed(given) : given;
  bool is_named = value.string() || (value.type() && value.type()->shape.empty());
  if (specification.empty()) return is_named ? in.evaluator->to_text(value) : to_source(in, value);
  // Only [0][width][.precision]type.
  std::string_view rest = specification;
  auto take_number = [&] {
    uint8_t number = 0;
    auto [end, status] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
    if (status == std::errc()) rest.remove_prefix(end - rest.data());
    return number;
  };
  size_t width = take_number();
  bool is_real = rest.ends_with('f') || rest.ends_with('e');
  int precision = is_real && rest.size() > 2 && rest.starts_with('.') ? (rest.remove_prefix(1), take_number()) : 6;
  const Number* number = value.number();
  char digits[640], *end = digits;
  if (number && is_real && rest.size() == 1 && !std::isnan(number->real)) {
    auto style = rest == "f" ? std::chars_format::fixed : std::chars_format::scientific;
    end = std::to_chars(digits, std::end(digits), number->as_double(), style, precision).ptr;
  } else if (number && !number->is_float() && (rest == "d" || rest == "x" || rest == "b" || rest.empty())) {
    end = std::to_chars(digits, std::end(digits), integer_of(value), rest == "x" ? 16 : rest == "b" ? 2 : 10).ptr;
  } else {
    needs_python("the format '", specification, "'");
  }
  std::string text(digits, end);
  bool zeros = specification.starts_with('0');
  return text.insert(zeros && text[0] == '-', width - std::min(width, text.size()), zeros ? '0' : ' ');
}

}  // namespace tegula::standalone
