#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "frontend/syntax/tree.h"

namespace tegula::frontend {

struct Token {
  /// Keywords are `Word`s too.
  enum class Kind : uint8_t { Word, Number, String, Symbol, Newline, Indent, Dedent, End };
  Kind kind = Kind::End;
  Span span;
  std::string_view text;
};

/// Splits a part of a definition's source as Python does. An `enclosed` part is read as if it stood in brackets.
std::vector<Token> tokenize(const Definition& definition, Span part, bool enclosed);

/// The parts of a string literal.
struct StringLiteral {
  Span body;
  uint32_t end = 0;  ///< After the closing quotes.
  bool raw = false;
  bool formatted = false;
};
/// `begin` is at the literal's prefix or, without one, at its opening quote.
StringLiteral scan_string(const Definition& definition, uint32_t begin);
/// Where the expression that starts at `begin` in an f-string's field ends: at its `=`, `!`, `:` or `}`.
uint32_t scan_field_expression(const Definition& definition, uint32_t begin);
/// Appends the character or escape sequence at `at`, and returns the offset after it.
uint32_t decode_character(std::string_view text, uint32_t at, std::string& out);

[[noreturn]] void fail_syntax(const Definition& definition, Span span, std::string_view message);

}  // namespace tegula::frontend
