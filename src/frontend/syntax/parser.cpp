#include "frontend/syntax/parser.h"

#include "frontend/syntax/expression_parser.h"
#include "support/text.h"

namespace tegula::frontend {
namespace {

class Parser : ExpressionParser {
 public:
  explicit Parser(Definition& definition)
      : ExpressionParser(definition, {0, static_cast<uint32_t>(definition.source.text.size())}, false) {}

  void function() {
    while (at("@")) skip_statement();
    expect("def");
    definition_.name = identifier();
    while (!accept("(")) advance();  // Type parameters.
    parameters();
    if (accept("->")) expression();
    definition_.body = suite();
  }

 private:
  void parameters() {
    using ParameterKind = ParameterSyntax::Kind;
    ParameterKind usual = ParameterKind::Ordinary;
    while (!accept(")")) {
      ParameterKind kind = accept("**") ? ParameterKind::Keywords : accept("*") ? ParameterKind::Variadic : usual;
      if (kind == ParameterKind::Variadic) usual = ParameterKind::KeywordOnly;
      if (!accept("/") && !at(",")) {
        Span span = peek().span;
        ParameterSyntax parameter{kind, slot_of(identifier()), span};
        if (accept(":"))
          parameter.is_constexpr = definition_.text(starred()->span).find("constexpr") != std::string::npos;
        if (accept("=")) parameter.default_value = expression();
        definition_.parameters.push_back(parameter);
      }
      if (!at(")")) expect(",");
    }
  }

  /// A colon and the statements after it.
  const Node* suite() {
    Nesting nesting(*this);
    expect(":");
    uint32_t begin = here();
    std::vector<const Node*> statements;
    if (accept(Token::Kind::Newline)) {
      if (!accept(Token::Kind::Indent)) expected("an indented block");
      while (!accept(Token::Kind::Dedent)) statement(statements);
    } else {
      simple_statements(statements);
    }
    return make(Kind::Block, begin, std::move(statements));
  }

  const Node* else_suite() { return accept("else") ? suite() : nullptr; }

  void statement(std::vector<const Node*>& statements) {
    uint32_t begin = here();
    if (accept("if")) return statements.push_back(conditional(begin));
    if (accept("while")) return statements.push_back(make(Kind::While, begin, {expression(), suite(), else_suite()}));
    if (accept("for")) {
      const Node* variables = targets();
      expect("in");
      return statements.push_back(make(Kind::For, begin, {variables, expressions(), suite(), else_suite()}));
    }
    if (accept("with")) return statements.push_back(with(begin));
    if (at("@") || opens_block()) {
      std::string what = at("@") || at("def") ? "a nested function" : concat("'", peek().text, "'");
      skip_statement();
      return statements.push_back(unsupported(begin, what));
    }
    simple_statements(statements);
  }

  /// Whether the line starts a compound statement. Soft keywords make that depend on how it ends.
  bool opens_block() const {
    for (std::string_view word : {"def", "class", "try", "except", "finally", "else", "async"})
      if (at(word)) return true;
    if (!at("match")) return false;
    size_t last = 0;
    while (peek(last + 1).kind != Token::Kind::Newline) ++last;
    return peek(last).text == ":";
  }

  /// Skips a line and the block under it.
  void skip_statement() {
    while (!accept(Token::Kind::Newline)) advance();
    if (!accept(Token::Kind::Indent)) return;
    for (int depth = 1; depth > 0; advance()) depth += at(Token::Kind::Indent) - at(Token::Kind::Dedent);
  }

  const Node* conditional(uint32_t begin) {
    Nesting nesting(*this);
    const Node* condition = expression();
    const Node* then = suite();
    uint32_t rest = here();
    return make(Kind::If, begin,
                {condition, then, accept("elif") ? make(Kind::Block, rest, {conditional(rest)}) : else_suite()});
  }

  const Node* with(uint32_t begin) {
    size_t closer = 0;
    for (int depth = at("("); depth > 0 && peek(closer).kind != Token::Kind::End;) {
      ++closer;
      depth += (peek(closer).text == "(") - (peek(closer).text == ")");
    }
    bool bracketed = peek(closer + 1).text == ":" && accept("(");
    std::vector<const Node*> parts{nullptr};
    do {
      parts.push_back(expression());
      parts.push_back(accept("as") ? target() : nullptr);
    } while (accept(",") && !at(")"));
    if (bracketed) expect(")");
    parts[0] = suite();
    return make(Kind::With, begin, std::move(parts));
  }

  void simple_statements(std::vector<const Node*>& statements) {
    do {
      if (!accept("pass")) statements.push_back(simple_statement());
    } while (accept(";") && !at(Token::Kind::Newline));
    if (!accept(Token::Kind::Newline)) expected("the end of the line");
  }

  const Node* simple_statement() {
    uint32_t begin = here();
    if (accept("break")) return make(Kind::Break, begin);
    if (accept("continue")) return make(Kind::Continue, begin);
    if (accept("return")) return make(Kind::Return, begin, {at_expression() ? expressions() : nullptr});
    if (accept("assert")) return make(Kind::Assert, begin, {expression(), accept(",") ? expression() : nullptr});
    if (accept("del")) return make(Kind::Delete, begin, {expressions()});
    bool type_alias = at("type") && peek(1).kind == Token::Kind::Word && (peek(2).text == "=" || peek(2).text == "[");
    if (type_alias || at("raise") || at("import") || at("from") || at("global") || at("nonlocal")) {
      std::string_view word = peek().text;
      while (!at(Token::Kind::Newline) && !at(";")) advance();
      return word == "raise" ? make(Kind::Raise, begin) : unsupported(begin, concat("'", word, "'"));
    }
    return assignment(begin);
  }

  const Node* assignment(uint32_t begin) {
    std::vector<const Node*> parts{expressions()};
    if (accept(":"))
      return make(Kind::Annotated, begin, {parts[0], expression(), accept("=") ? expressions() : nullptr});
    if (at(Token::Kind::Symbol) && peek().text.ends_with('=')) {
      for (int code = 0; code <= static_cast<int>(Operator::Xor); ++code) {
        if (!accept(concat(spelling(static_cast<Operator>(code)), "="))) continue;
        Node* node = make(Kind::Update, begin, {parts[0], expressions()});
        node->op = static_cast<Operator>(code);
        return node;
      }
    }
    while (accept("=")) parts.push_back(expressions());
    Kind kind = parts.size() == 1 ? Kind::Expression : Kind::Assign;
    return make(kind, begin, std::move(parts));
  }
};

}  // namespace

std::unique_ptr<Definition> parse_definition(Source source) {
  auto definition = std::make_unique<Definition>();
  definition->source = std::move(source);
  const std::string& text = definition->source.text;
  definition->line_starts.push_back(0);
  for (uint32_t at = 0; at < text.size(); ++at)
    if (text[at] == '\n' || (text[at] == '\r' && text[at + 1] != '\n')) definition->line_starts.push_back(at + 1);
  Parser(*definition).function();
  return definition;
}

}  // namespace tegula::frontend
