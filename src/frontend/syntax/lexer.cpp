#include "frontend/syntax/lexer.h"

#include <algorithm>
#include <charconv>

#include "frontend/syntax/names.h"
#include "support/error.h"

namespace tegula::frontend {
namespace {

constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
constexpr int max_field_depth = 150;

bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }
bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_quote(char c) { return c == '"' || c == '\''; }
bool is_line_end(char c) { return c == '\n' || c == '\r'; }
bool is_word_character(char c) { return is_digit(c) || c == '_' || (c & 0x80) || ((c | 32) >= 'a' && (c | 32) <= 'z'); }

char character_at(std::string_view text, size_t at) { return at < text.size() ? text[at] : '\0'; }

bool starts_string(std::string_view text, size_t at) {
  for (int letters = 0; letters < 2 && is_one_of(character_at(text, at), "rRbBuUfFtT"); ++letters) ++at;
  return is_quote(character_at(text, at));
}

StringLiteral scan_string(const Definition& definition, uint32_t begin, int depth);

uint32_t scan_field_expression(const Definition& definition, uint32_t begin, int depth) {
  std::string_view text = definition.source.text;
  int brackets = 0;
  for (uint32_t at = begin; at < text.size() && depth < max_field_depth;) {
    char c = text[at];
    if (starts_string(text, at)) {
      at = scan_string(definition, at, depth + 1).end;
    } else if (is_word_character(c)) {
      while (is_word_character(character_at(text, at))) ++at;
    } else if (is_one_of(c, "=!<>") && character_at(text, at + 1) == '=') {
      at += 2;
    } else if (brackets == 0 && is_one_of(c, "=!:}")) {
      return at;
    } else {
      brackets += is_one_of(c, "([{") - is_one_of(c, ")]}");
      ++at;
    }
  }
  fail_syntax(definition, {begin - 1, begin}, "this field is never closed");
}

StringLiteral scan_string(const Definition& definition, uint32_t begin, int depth) {
  std::string_view text = definition.source.text;
  StringLiteral literal;
  uint32_t at = begin;
  for (; !is_quote(text[at]); ++at) {
    literal.raw |= is_one_of(text[at], "rR");
    literal.formatted |= is_one_of(text[at], "fFtT");
  }
  bool triple = character_at(text, at + 1) == text[at] && character_at(text, at + 2) == text[at];
  std::string_view quotes = text.substr(at, triple ? 3 : 1);
  literal.body.begin = at += quotes.size();
  int open_fields = 0;
  while (!text.substr(std::min<size_t>(at, text.size())).starts_with(quotes)) {
    if (at >= text.size() || (!triple && is_line_end(text[at])))
      fail_syntax(definition, {begin, literal.body.begin}, "this string is never closed");
    char c = text[at++];
    char next = character_at(text, at);
    if (c == '\\' && !is_one_of(next, "{}")) {
      at += text.substr(at).starts_with("\r\n") ? 2 : 1;
    } else if (literal.formatted && c == '{' && next == '{' && open_fields == 0) {
      ++at;
    } else if (literal.formatted && c == '{') {
      at = scan_field_expression(definition, at, depth);
      ++open_fields;
    } else if (c == '}' && open_fields > 0) {
      --open_fields;
    }
  }
  literal.body.end = at;
  literal.end = at + quotes.size();
  return literal;
}

class Lexer {
 public:
  Lexer(const Definition& definition, Span part, bool enclosed)
      : definition_(definition),
        text_(std::string_view(definition.source.text).substr(0, part.end)),
        at_(part.begin),
        brackets_(enclosed) {}

  std::vector<Token> run() {
    if (text_.substr(at_).starts_with(byte_order_mark)) at_ += byte_order_mark.size();
    if (brackets_ == 0) start_line();
    while (at_ < text_.size()) scan_token();
    if (!tokens_.empty() && tokens_.back().kind != Token::Kind::Newline) add(Token::Kind::Newline, at_);
    for (; indents_.size() > 1; indents_.pop_back()) add(Token::Kind::Dedent, at_);
    add(Token::Kind::End, at_);
    return std::move(tokens_);
  }

 private:
  char peek(size_t ahead = 0) const { return character_at(text_, at_ + ahead); }
  void add(Token::Kind kind, uint32_t begin) {
    tokens_.push_back({kind, {begin, at_}, text_.substr(begin, at_ - begin)});
  }
  void skip_comment() {
    while (at_ < text_.size() && !is_line_end(peek())) ++at_;
  }

  /// Skips blank lines, and turns a change of indentation into tokens.
  void start_line() {
    int width = 0;
    for (; at_ < text_.size(); ++at_) {
      if (peek() == '#') skip_comment();
      if (!is_one_of(peek(), " \t\f\r\n")) break;
      width = peek() == ' ' ? width + 1 : peek() == '\t' ? width / 8 * 8 + 8 : 0;
    }
    if (at_ == text_.size()) return;
    if (indents_.empty() || width > indents_.back()) {
      if (!indents_.empty()) add(Token::Kind::Indent, at_);
      indents_.push_back(width);
    }
    for (; indents_.size() > 1 && width < indents_.back(); indents_.pop_back()) add(Token::Kind::Dedent, at_);
    if (width != indents_.back()) fail_syntax(definition_, {at_, at_}, "this indentation matches no outer level");
  }

  void scan_token() {
    uint32_t begin = at_;
    char c = peek();
    if (c == '#') {
      skip_comment();
    } else if (c == '\\' && is_line_end(peek(1))) {
      at_ += peek(1) == '\r' && peek(2) == '\n' ? 3 : 2;
    } else if (is_line_end(c) && brackets_ == 0) {
      add(Token::Kind::Newline, begin);
      start_line();
    } else if (is_one_of(c, " \t\f\r\n")) {
      ++at_;
    } else if (starts_string(text_, at_)) {
      at_ = scan_string(definition_, at_, 0).end;
      add(Token::Kind::String, begin);
    } else if (is_digit(c) || (c == '.' && is_digit(peek(1)))) {
      scan_number();
      add(Token::Kind::Number, begin);
    } else if (is_word_character(c)) {
      while (is_word_character(peek())) ++at_;
      add(Token::Kind::Word, begin);
    } else {
      scan_symbol();
      add(Token::Kind::Symbol, begin);
    }
  }

  void scan_number() {
    auto skip = [&](std::string_view set) {
      while (is_one_of(peek(), set)) ++at_;
    };
    if (peek() == '0' && is_one_of(peek(1), "xXoObB")) {
      at_ += 2;
      return skip("0123456789abcdefABCDEF_");
    }
    skip("0123456789_.");
    if (is_one_of(peek(), "eE") && is_digit(peek(is_one_of(peek(1), "+-") ? 2 : 1))) {
      at_ += 2;
      skip("0123456789_");
    }
    skip("jJ");
  }

  void scan_symbol() {
    char c = peek();
    if (!is_one_of(c, "+-*/%@&|^~<>=!:;,.()[]{}")) fail_syntax(definition_, {at_, at_ + 1}, "unexpected character");
    brackets_ = std::max(0, brackets_ + is_one_of(c, "([{") - is_one_of(c, ")]}"));
    if (text_.substr(at_).starts_with("...")) at_ += 2;
    if ((is_one_of(c, "*/<>") && peek(1) == c) || (c == '-' && peek(1) == '>')) ++at_;
    ++at_;
    if (is_one_of(c, "+-*/%@&|^<>=!:") && peek() == '=') ++at_;
  }

  const Definition& definition_;
  std::string_view text_;
  uint32_t at_;
  int brackets_;
  std::vector<int> indents_;
  std::vector<Token> tokens_;
};

}  // namespace

std::vector<Token> tokenize(const Definition& definition, Span part, bool enclosed) {
  return Lexer(definition, part, enclosed).run();
}

StringLiteral scan_string(const Definition& definition, uint32_t begin) { return scan_string(definition, begin, 0); }

uint32_t scan_field_expression(const Definition& definition, uint32_t begin) {
  return scan_field_expression(definition, begin, 0);
}

uint32_t decode_character(std::string_view text, uint32_t at, std::string& out) {
  if (text.substr(at).starts_with("\r\n")) ++at;
  char c = text[at++];
  if (c != '\\') {
    out += c;
    return at;
  }
  constexpr std::string_view letters = "\\'\"abfnrtv";
  constexpr std::string_view meanings = "\\'\"\a\b\f\n\r\t\v";
  char escape = character_at(text, at);
  if (is_line_end(escape)) return at + (text.substr(at).starts_with("\r\n") ? 2 : 1);
  if (is_one_of(escape, letters)) {
    out += meanings[letters.find(escape)];
    return at + 1;
  }
  bool hex = is_one_of(escape, "xuU");
  std::string_view digits = text.substr(at + hex, escape == 'x' ? 2 : escape == 'u' ? 4 : hex ? 8 : 3);
  uint32_t code = 0;
  const char* end = std::from_chars(digits.data(), digits.data() + digits.size(), code, hex ? 16 : 8).ptr;
  if (end == digits.data()) {
    out += c;
    return at;
  }
  append_utf8(out, code);
  return static_cast<uint32_t>(end - text.data());
}

void fail_syntax(const Definition& definition, Span span, std::string_view message) {
  throw SourceError(ErrorKind::Kernel, definition.quote(span, concat("error: ", message)));
}

}  // namespace tegula::frontend
