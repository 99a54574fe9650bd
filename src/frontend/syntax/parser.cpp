#include "frontend/syntax/parser.h"

#include <span>

#include "frontend/syntax/expression_parser.h"
#include "support/limits.h"
#include "support/text.h"

namespace tegula::frontend {
namespace {

void take_signature(Definition& definition, const Node& function) {
  definition.name = function.text;
  for (const Node* parameter : std::span(function.children).subspan(2)) {
    using enum ParameterSyntax::Kind;
    const std::string& mark = parameter->text;
    const Node* annotation = parameter->children[0];
    uint32_t begin = parameter->span.begin;
    definition.parameters.push_back(
        {.kind = mark.empty() || mark == "/" ? Ordinary
                 : mark == "="               ? KeywordOnly
                 : mark == "*"               ? Variadic
                                             : Keywords,
         .slot = parameter->slot,
         .span = {begin, tokenize(definition, parameter->span, true).front().span.end},
         .is_constexpr = annotation && definition.text(annotation->span).find("constexpr") != std::string::npos,
         .default_value = parameter->children[1]});
  }
}

class Parser : ExpressionParser {
 public:
  explicit Parser(Definition& definition)
      : ExpressionParser(definition, {0, static_cast<uint32_t>(definition.source.text.size())}, false) {}

  void function() {
    decorators();
    const Node& function = *def(nullptr);
    take_signature(definition_, function);
    definition_.body = &function[0];
  }

  void module() {
    std::vector<const Node*> statements;
    while (!at(Token::Kind::End)) statement(statements);
    definition_.body = make(Kind::Block, 0, std::move(statements));
  }

 private:
  const Node* decorators() {
    uint32_t begin = here();
    std::vector<const Node*> items;
    while (accept("@")) {
      items.push_back(expression());
      end_line();
    }
    return make(Kind::Tuple, begin, std::move(items));
  }

  /// The name of a function or class, less its type parameters.
  std::string title() {
    std::string text = identifier();
    for (int depth = accept("["); depth > 0; advance()) depth += at("[") - at("]");
    return text;
  }

  Node* def(const Node* decorations) {
    uint32_t begin = here();
    expect("def");
    std::string text = title();
    std::vector<const Node*> parts{nullptr, decorations};
    expect("(");
    parameters(")", parts);
    if (accept("->")) expression();
    parts[0] = suite();
    return named(make(Kind::Def, begin, std::move(parts)), text);
  }

  const Node* decorated() {
    const Node* decorations = decorators();
    uint32_t begin = here();
    if (accept("async")) return opaque(begin, {def(decorations)}, "'async'");
    if (!accept("class")) {
      Node* function = def(decorations);
      function->slot = slot_of(function->text);
      return unsupported(function, "a nested function");
    }
    std::string text = title();
    std::vector<const Node*> parts{nullptr, decorations};
    for (bool has_bases = accept("("); has_bases && !accept(")");) {
      parts.push_back(argument());
      if (!at(")")) expect(",");
    }
    parts[0] = suite();
    return unsupported(named(make(Kind::Class, begin, std::move(parts)), text), "'class'");
  }

  static Node* named(Node* node, std::string_view text) {
    node->text = text;
    return node;
  }

  const Node* opaque(uint32_t begin, std::vector<const Node*> parts, std::string_view what) {
    return unsupported(make(Kind::Opaque, begin, std::move(parts)), what);
  }

  void end_line() {
    if (!accept(Token::Kind::Newline)) expected("the end of the line");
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
    if (accept("try")) return statements.push_back(attempt(begin));
    if (at("@") || at("def") || at("class")) return statements.push_back(decorated());
    if (at_match()) return statements.push_back(match(begin));
    if (!accept("async")) return simple_statements(statements);
    if (!at("def") && !at("for") && !at("with")) expected("'def', 'for' or 'with'");
    std::vector<const Node*> parts;
    statement(parts);
    statements.push_back(opaque(begin, std::move(parts), "'async'"));
  }

  /// `match` is also a name, so it depends on how the line ends.
  bool at_match() const {
    if (!at("match")) return false;
    size_t last = 0;
    while (peek(last + 1).kind != Token::Kind::Newline) ++last;
    return peek(last).text == ":";
  }

  const Node* match(uint32_t begin) {
    while (!accept(Token::Kind::Newline)) advance();
    if (!accept(Token::Kind::Indent)) expected("an indented block");
    std::vector<const Node*> parts;
    while (!accept(Token::Kind::Dedent)) {
      expect("case");
      // Of a pattern, only the names that it may capture matter.
      for (int depth = 0; depth > 0 || !(at(":") || at("if"));) {
        depth += at("(") + at("[") + at("{") - at(")") - at("]") - at("}");
        bool captures = at(Token::Kind::Word) && !at("as") && peek(1).text != "(" && peek(1).text != ".";
        captures ? parts.push_back(make(Kind::Delete, begin, {name()})) : void(advance());
      }
      if (accept("if")) parts.push_back(expression());
      parts.push_back(suite());
    }
    return opaque(begin, std::move(parts), "'match'");
  }

  const Node* attempt(uint32_t begin) {
    std::vector<const Node*> parts{suite(), nullptr, nullptr};
    while (accept("except")) {
      if (!at(":")) expressions();
      if (accept("as")) identifier();
      parts.push_back(suite());
    }
    parts[1] = else_suite();
    if (accept("finally")) parts[2] = suite();
    return unsupported(make(Kind::Try, begin, std::move(parts)), "'try'");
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
    end_line();
  }

  const Node* simple_statement() {
    uint32_t begin = here();
    if (accept("break")) return make(Kind::Break, begin);
    if (accept("continue")) return make(Kind::Continue, begin);
    if (accept("return")) return make(Kind::Return, begin, {at_expression() ? expressions() : nullptr});
    if (accept("assert")) return make(Kind::Assert, begin, {expression(), accept(",") ? expression() : nullptr});
    if (accept("del")) return make(Kind::Delete, begin, {expressions()});
    if (at("import") || at("from")) return imports(begin);
    if (at("global") || at("nonlocal")) return declaration(begin);
    bool type_alias = at("type") && peek(1).kind == Token::Kind::Word && (peek(2).text == "=" || peek(2).text == "[");
    if (!type_alias && !at("raise")) return assignment(begin);
    while (!at(Token::Kind::Newline) && !at(";")) advance();
    return type_alias ? unsupported(begin, "'type'") : make(Kind::Raise, begin);
  }

  std::string dotted_name() {
    std::string text;
    while (at(".") || at("...")) text += advance().text;
    if (!text.empty() && at("import")) return text;
    for (text += identifier(); accept(".");) text += concat(".", identifier());
    return text;
  }

  const Node* imports(uint32_t begin) {
    std::string origin = accept("from") ? dotted_name() : "";
    expect("import");
    bool bracketed = accept("(");
    std::vector<const Node*> aliases;
    do {
      uint32_t first = here();
      std::string text = accept("*") ? "*" : dotted_name();
      aliases.push_back(named(make(Kind::Alias, first, {accept("as") ? name() : nullptr}), text));
    } while (accept(",") && !at(")"));
    if (bracketed) expect(")");
    return unsupported(named(make(Kind::Import, begin, std::move(aliases)), origin), "'import'");
  }

  const Node* declaration(uint32_t begin) {
    std::string_view word = advance().text;
    std::vector<const Node*> names;
    do names.push_back(name());
    while (accept(","));
    return unsupported(make(word == "global" ? Kind::Global : Kind::Nonlocal, begin, std::move(names)),
                       concat("'", word, "'"));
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

std::unique_ptr<Definition> parse(Source source, void (Parser::*rule)()) {
  if (source.text.size() > limits::source_bytes)
    fail(ErrorKind::Kernel, source.file, ": error: the source is longer than ", limits::source_bytes >> 20, " MiB");
  auto definition = std::make_unique<Definition>();
  definition->source = std::move(source);
  const std::string& text = definition->source.text;
  definition->line_starts.push_back(0);
  for (uint32_t at = 0; at < text.size(); ++at)
    if (text[at] == '\n' || (text[at] == '\r' && text[at + 1] != '\n')) definition->line_starts.push_back(at + 1);
  (Parser(*definition).*rule)();
  return definition;
}

}  // namespace

std::unique_ptr<Definition> parse_definition(Source source) { return parse(std::move(source), &Parser::function); }

std::unique_ptr<Definition> inner_definition(const Definition& outer, const Node& function) {
  auto inner = std::make_unique<Definition>(
      Definition{.source = outer.source, .body = &function[0], .names = outer.names, .line_starts = outer.line_starts});
  take_signature(*inner, function);
  if (inner->name.empty()) inner->name = "the lambda";
  return inner;
}

std::unique_ptr<Definition> parse_module(Source source) { return parse(std::move(source), &Parser::module); }

}  // namespace tegula::frontend
