// Numbers, strings and f-strings.

#include <charconv>
#include <cmath>
#include <utility>

#include "frontend/syntax/expression_parser.h"

namespace tegula::frontend {

const Node* ExpressionParser::number() {
  const Token& token = advance();
  std::string digits;
  for (char c : token.text)
    if (c != '_') digits += c >= 'A' ? static_cast<char>(c | 32) : c;
  if (digits.ends_with('j')) return unsupported(token.span.begin, "a complex number");
  int base = digits.starts_with("0x") ? 16 : digits.starts_with("0o") ? 8 : digits.starts_with("0b") ? 2 : 10;

  Node* node = make(Kind::Number, token.span.begin);
  if (base == 10 && digits.find_first_of(".e") != std::string::npos) {
    double real = 0;
    auto [end, status] = std::from_chars(digits.data(), digits.data() + digits.size(), real);
    if (end != digits.data() + digits.size()) fail_syntax(definition_, token.span, "this is not a number");
    if (status == std::errc::result_out_of_range) real = digits.find("e-") == std::string::npos ? HUGE_VAL : 0.0;
    node->number = Number::of_float(real);
    return node;
  }
  Int128& integer = node->number.integer;
  for (char c : std::string_view(digits).substr(base == 10 ? 0 : 2)) {
    int digit = c <= '9' ? c - '0' : c - 'a' + 10;
    if (digit >= base) fail_syntax(definition_, token.span, "this is not a number");
    if (__builtin_mul_overflow(integer, base, &integer) || __builtin_add_overflow(integer, digit, &integer))
      return unsupported(token.span.begin, "an integer of more than 127 bits");
  }
  return node;
}

const Node* ExpressionParser::text_node(Span span, std::string text) {
  return &definition_.nodes.emplace_back(Node{.kind = Kind::String, .span = span, .text = std::move(text)});
}

const Node* ExpressionParser::strings() {
  uint32_t begin = here();
  std::vector<const Node*> parts;
  while (at(Token::Kind::String)) {
    StringLiteral literal = scan_string(definition_, advance().span.begin);
    string_parts(literal, literal.body.begin, false, parts);
  }
  std::string_view text = definition_.text({begin, last_end_});
  if (text.find_first_of("bBtT") < text.find_first_of("'\"")) return unsupported(begin, "a bytes or template literal");
  return parts.size() == 1 ? text_node({begin, last_end_}, parts[0]->text)
                           : make(Kind::Formatted, begin, std::move(parts));
}

uint32_t ExpressionParser::string_parts(const StringLiteral& literal, uint32_t at, bool in_field,
                                        std::vector<const Node*>& parts) {
  Nesting nesting(*this);
  std::string_view source = definition_.source.text;
  std::string text;
  while (at < literal.body.end && !(in_field && source[at] == '}')) {
    char c = source[at];
    if (literal.formatted && (c == '{' || c == '}') && !in_field && source[at + 1] == c) {
      text += c;
      at += 2;
    } else if (literal.formatted && c == '{') {
      parts.push_back(text_node(literal.body, std::exchange(text, {})));
      at = field(literal, at + 1, parts);
    } else if (literal.raw) {
      text += source[at++];
    } else {
      at = decode_character(source, at, text);
    }
  }
  parts.push_back(text_node(literal.body, std::move(text)));
  return at;
}

uint32_t ExpressionParser::field(const StringLiteral& literal, uint32_t at, std::vector<const Node*>& parts) {
  std::string_view source = definition_.source.text;
  Span span{at, scan_field_expression(definition_, at)};
  Node node{.kind = Kind::Field, .span = span};
  node.children = {ExpressionParser(definition_, span, true).expressions(), nullptr};
  node.height = node[0].height + 1;
  at = span.end;
  if (source[at] == '=') {
    for (++at; source[at] == ' ';) ++at;
    parts.push_back(text_node(span, std::string(definition_.text({span.begin, at}))));
    if (source[at] == '}') node.text = "r";
  }
  if (source[at] == '!') {
    node.text = source[at + 1];
    at += 2;
  }
  if (at < literal.body.end && source[at] == ':') {
    std::vector<const Node*> format;
    at = string_parts(literal, at + 1, true, format);
    node.children[1] = make(Kind::Formatted, span.begin, std::move(format));
  }
  parts.push_back(&definition_.nodes.emplace_back(std::move(node)));
  return at + 1;
}

}  // namespace tegula::frontend
