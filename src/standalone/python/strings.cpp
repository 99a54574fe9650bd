// Strings: their methods, and turning values into them.

#include <algorithm>
#include <charconv>

#include "standalone/python/natives.h"

namespace tegula::standalone {
namespace {

constexpr std::string_view spaces = " \t\n\r\f\v";

/// Charges for text as it grows.
void append(Interpreter& in, std::string& out, std::string_view more) {
  in.spend(1 + std::ssize(more) / 16);
  out += more;
}

bool is_printable_ascii(char c) { return c >= ' ' && c <= '~'; }

template <char first, int shift>
Value change_case(Interpreter& in, Values x) {
  std::string text;
  append(in, text, text_of(x[0]));
  for (char& c : text) {
    if (c & 0x80) needs_python("the case of letters outside ASCII");
    if (c >= first && c < first + 26) c = static_cast<char>(c + shift);
  }
  return Value::string(std::move(text));
}

template <bool at_start>
Value has_affix(Interpreter& in, Values x) {
  const std::string& text = text_of(x[0]);
  return Value::boolean(std::ranges::any_of(
      x[1].string() ? std::vector{x[1]} : in.iterate(x[1]),
      [&](const Value& part) { return at_start ? text.starts_with(text_of(part)) : text.ends_with(text_of(part)); }));
}

Value join_all(Interpreter& in, Values x) {
  std::string text;
  std::string_view separator;
  for (const Value& item : in.iterate(x[1])) {
    append(in, text, std::exchange(separator, text_of(x[0])));
    append(in, text, text_of(item));
  }
  return Value::string(std::move(text));
}

Value split(Interpreter& in, Values x) {
  std::string_view rest = text_of(x[0]);
  bool at_spaces = !is_given(x[1]);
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
  const std::string& text = text_of(x[0]);
  size_t first = std::min(text.find_first_not_of(spaces), text.size());
  std::string inner;
  append(in, inner, text.substr(first, text.find_last_not_of(spaces) + 1 - first));
  return Value::string(std::move(inner));
}

Value fill_in(Interpreter& in, Values x) {
  std::string_view pattern = text_of(x[0]);
  std::string text;
  for (int64_t next = 0; !pattern.empty();) {
    bool doubled = pattern.starts_with("{{") || pattern.starts_with("}}");
    if (doubled || pattern[0] != '{') {
      append(in, text, pattern.substr(0, 1));
      pattern.remove_prefix(doubled ? 2 : 1);
      continue;
    }
    size_t end = pattern.find('}');
    std::string_view field = pattern.substr(1, end - 1);
    if (end == std::string_view::npos || field.find_first_of("{![.") < field.find(':')) needs_python("this format");
    std::string_view name = field.substr(0, field.find(':'));
    int64_t place = name.empty() ? next++ : -1;
    std::from_chars(name.data(), name.data() + name.size(), place);
    Value value =
        place < 0 ? in.subscript(x[2], Value::string(std::string(name))) : in.subscript(x[1], Value::integer(place));
    append(in, text, format(in, value, field.substr(std::min(name.size() + 1, field.size()))));
    pattern.remove_prefix(end + 1);
  }
  return Value::string(std::move(text));
}

constexpr NativeEntry entries[] = {
    {"format", "value format_spec?",
     [](Interpreter& in, Values x) { return Value::string(format(in, x[0], x[1].unset() ? "" : text_of(x[1]))); }},
    {"repr", "x", [](Interpreter& in, Values x) { return Value::string(to_source(in, x[0])); }},
    {"str", "x?", [](Interpreter& in, Values x) { return Value::string(x[0].unset() ? "" : to_text(in, x[0])); }},
    {"str.endswith", "self suffix", has_affix<false>},
    {"str.format", "self *values **named", fill_in},
    {"str.join", "self items", join_all},
    {"str.lower", "self", change_case<'A', 32>},
    {"str.replace", "self old new",
     [](Interpreter& in, Values x) { return text_of(x[1]), join_all(in, {{x[2], split(in, x)}}); }},
    {"str.split", "self sep?", split},
    {"str.startswith", "self prefix", has_affix<true>},
    {"str.strip", "self", strip},
    {"str.upper", "self", change_case<'a', -32>},
};

}  // namespace

std::span<const NativeEntry> text_functions() { return entries; }

const std::string& text_of(const Value& value) {
  if (!known(value).string()) reject("expected a string, not this ", type_name(value));
  return *value.string();
}

std::vector<Value> characters_of(std::string_view text) {
  std::vector<Value> characters;
  for (size_t begin = 0, end = 0; begin < text.size(); begin = end) {
    do ++end;
    while (end < text.size() && (text[end] & 0xC0) == 0x80);
    characters.push_back(Value::string(std::string(text.substr(begin, end - begin))));
  }
  return characters;
}

std::string to_text(Interpreter& in, const Value& value) {
  std::string text;
  if (!value.object() && !value.items()) return append(in, text, in.evaluator->to_text(value)), text;
  if (!as<List>(value) && !as<Dict>(value) && !value.items()) {
    std::optional<Value> name = in.find_own_attribute(value, "__name__");
    return concat("<", type_name(value), name && name->string() ? " " + *name->string() : "", ">");
  }
  std::vector<Value> items = in.iterate(value);
  for (const Value& item : items) {
    if (!text.empty()) text += ", ";
    text += to_source(in, item);
    if (as<Dict>(value)) text += ": " + to_source(in, in.subscript(value, item));
  }
  if (type_name(value) == "tuple") return concat("(", text, items.size() == 1 ? ",)" : ")");
  return as<Dict>(value) ? concat("{", text, "}") : concat("[", text, "]");
}

std::string to_source(Interpreter& in, const Value& value) {
  std::string text = to_text(in, value);
  if (!value.string()) return text;
  if (!std::ranges::all_of(text, is_printable_ascii) || text.find_first_of("\\'") != std::string::npos)
    needs_python("the escapes in this string");
  return concat("'", text, "'");
}

std::string format(Interpreter& in, const Value& value, std::string_view specification) {
  if (specification.empty()) return to_text(in, value);
  // Only [0][width][.precision]type.
  std::string_view rest = specification;
  auto take_number = [&] {
    uint8_t number = 0;
    auto [end, status] = std::from_chars(rest.data(), rest.data() + rest.size(), number);
    if (status == std::errc()) rest.remove_prefix(end - rest.data());
    return number;
  };
  size_t width = take_number();
  int precision = rest.starts_with('.') ? (rest.remove_prefix(1), take_number()) : 6;
  const frontend::Number* number = value.number();
  char digits[640];
  char* end = digits;
  if (number && (rest == "f" || rest == "e")) {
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
