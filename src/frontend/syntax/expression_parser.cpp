#include "frontend/syntax/expression_parser.h"

#include <algorithm>
#include <span>
#include <utility>

#include "frontend/syntax/names.h"
#include "support/limits.h"
#include "support/stack.h"
#include "support/text.h"

namespace tegula::frontend {
namespace {

bool is_reserved(std::string_view word) {
  constexpr std::string_view words[] = {"and",  "as",     "assert", "async",  "break",  "class",   "continue",
                                        "def",  "del",    "elif",   "else",   "except", "finally", "for",
                                        "from", "global", "if",     "import", "in",     "is",      "nonlocal",
                                        "or",   "pass",   "raise",  "return", "try",    "while",   "with"};
  return std::ranges::binary_search(words, word);
}

struct Infix {
  Operator op;
  int precedence;
};
constexpr Infix infixes[] = {{Operator::Or, 1},     {Operator::Xor, 2}, {Operator::And, 3},      {Operator::Shl, 4},
                             {Operator::Shr, 4},    {Operator::Add, 5}, {Operator::Sub, 5},      {Operator::Mul, 6},
                             {Operator::MatMul, 6}, {Operator::Div, 6}, {Operator::FloorDiv, 6}, {Operator::Mod, 6}};

}  // namespace

ExpressionParser::ExpressionParser(Definition& definition, Span part, bool enclosed)
    : definition_(definition), tokens_(tokenize(definition, part, enclosed)) {}

ExpressionParser::Nesting::Nesting(ExpressionParser& parser) : parser_(parser) {
  if (++parser.depth_ > limits::syntax_nesting || stack_is_low())
    fail_syntax(parser.definition_, parser.peek().span, "this is nested too deeply");
}

const Token& ExpressionParser::peek(size_t ahead) const { return tokens_[std::min(next_ + ahead, tokens_.size() - 1)]; }

const Token& ExpressionParser::advance() {
  const Token& token = peek();
  if (token.kind == Token::Kind::End) expected("more");
  if (!token.text.empty()) last_end_ = token.span.end;
  ++next_;
  return token;
}

void ExpressionParser::expect(std::string_view text) {
  if (!accept(text)) expected(concat("'", text, "'"));
}

std::string ExpressionParser::identifier() {
  if (!at(Token::Kind::Word) || is_reserved(peek().text)) expected("a name");
  return normalized_name(advance().text);
}

void ExpressionParser::expected(std::string_view what) const {
  fail_syntax(definition_, peek().span, concat("invalid syntax: expected ", what));
}

bool ExpressionParser::at_expression() const {
  if (at(Token::Kind::Word)) return !is_reserved(peek().text);
  for (std::string_view opener : {"(", "[", "{", "-", "+", "~", "*", "..."})
    if (at(opener)) return true;
  return at(Token::Kind::Number) || at(Token::Kind::String);
}

Node* ExpressionParser::make(Kind kind, uint32_t begin, std::vector<const Node*> children) {
  Span span{begin, std::max(begin, last_end_)};
  uint16_t height = 0;
  for (const Node* child : children)
    if (child) height = std::max<uint16_t>(height, child->height + 1);
  if (height > limits::expression_height)
    fail_syntax(definition_, span, concat("this chains over ", limits::expression_height, " operations; split it"));
  return &definition_.nodes.emplace_back(
      Node{.kind = kind, .height = height, .span = span, .children = std::move(children)});
}

const Node* ExpressionParser::unsupported(uint32_t begin, std::string_view what) {
  Node* node = make(Kind::Unsupported, begin);
  node->text = what;
  return node;
}

const Node* ExpressionParser::unsupported(const Node* meaning, std::string_view what) {
  Node* node = make(Kind::Unsupported, meaning->span.begin, {meaning});
  node->text = what;
  return node;
}

int ExpressionParser::slot_of(std::string_view name) {
  auto [entry, is_new] = definition_.slots.try_emplace(std::string(name), definition_.names.size());
  if (is_new) definition_.names.emplace_back(name);
  return entry->second;
}

const Node* ExpressionParser::name() {
  uint32_t begin = here();
  int slot = slot_of(identifier());
  Node* node = make(Kind::Name, begin);
  node->slot = slot;
  return node;
}

void ExpressionParser::parameters(std::string_view closer, std::vector<const Node*>& parts) {
  std::string_view usual;
  while (!accept(closer)) {
    std::string_view mark = at("*") || at("**") ? advance().text : usual;
    if (mark == "*") usual = "=";
    if (accept("/")) {
      for (const Node* earlier : std::span(parts).subspan(2)) const_cast<Node*>(earlier)->text = "/";
    } else if (!at(",")) {
      uint32_t begin = here();
      int slot = slot_of(identifier());
      const Node* annotation = closer != ":" && accept(":") ? starred() : nullptr;
      Node* parameter = make(Kind::Parameter, begin, {annotation, accept("=") ? expression() : nullptr});
      parameter->slot = slot;
      parameter->text = mark;
      parts.push_back(parameter);
    }
    if (!at(closer)) expect(",");
  }
}

const Node* ExpressionParser::lambda(uint32_t begin) {
  std::vector<const Node*> parts{nullptr, make(Kind::Tuple, begin)};
  parameters(":", parts);
  parts[0] = expression();
  return unsupported(make(Kind::Def, begin, std::move(parts)), "a lambda");
}

const Node* ExpressionParser::yield(uint32_t begin) {
  const Node* value = accept("from")    ? make(Kind::Starred, begin, {expression()})
                      : at_expression() ? expressions()
                                        : nullptr;
  return unsupported(make(Kind::Yield, begin, {value}), "'yield'");
}

const Node* ExpressionParser::sequence(const Node* (ExpressionParser::*item)()) {
  uint32_t begin = here();
  const Node* first = (this->*item)();
  if (!at(",")) return first;
  std::vector<const Node*> items{first};
  while (accept(",") && (at_expression() || at(":"))) {
    if (at(":") && item != &ExpressionParser::index) break;
    items.push_back((this->*item)());
  }
  return make(Kind::Tuple, begin, std::move(items));
}

const Node* ExpressionParser::starred() {
  uint32_t begin = here();
  return accept("*") ? make(Kind::Starred, begin, {expression()}) : expression();
}

const Node* ExpressionParser::target() {
  uint32_t begin = here();
  return accept("*") ? make(Kind::Starred, begin, {postfix()}) : postfix();
}

const Node* ExpressionParser::expression() {
  Nesting nesting(*this);
  uint32_t begin = here();
  if (accept("lambda")) return lambda(begin);
  if (accept("yield")) return yield(begin);
  const Node* value = logical(Operator::Or);
  if (value->kind == Kind::Name && accept(":=")) return make(Kind::Walrus, begin, {value, expression()});
  if (!accept("if")) return value;
  const Node* condition = logical(Operator::Or);
  expect("else");
  return make(Kind::Conditional, begin, {condition, value, expression()});
}

const Node* ExpressionParser::logical(Operator op) {
  uint32_t begin = here();
  std::string_view word = op == Operator::Or ? "or" : "and";
  auto operand = [&] { return op == Operator::Or ? logical(Operator::And) : negation(); };
  const Node* first = operand();
  if (!at(word)) return first;
  std::vector<const Node*> operands{first};
  while (accept(word)) operands.push_back(operand());
  Node* node = make(Kind::Logical, begin, std::move(operands));
  node->op = op;
  return node;
}

const Node* ExpressionParser::negation() {
  uint32_t begin = here();
  if (!accept("not")) return comparison();
  Nesting nesting(*this);
  Node* node = make(Kind::Unary, begin, {negation()});
  node->op = Operator::Not;
  return node;
}

const Node* ExpressionParser::comparison() {
  auto next_operator = [&]() -> std::optional<Operator> {
    if (accept("is")) return accept("not") ? Operator::IsNot : Operator::Is;
    if (accept("not")) return expect("in"), Operator::NotIn;
    using enum Operator;
    for (Operator op : {Eq, Ne, Lt, Le, Gt, Ge, In})
      if (accept(spelling(op))) return op;
    return std::nullopt;
  };
  uint32_t begin = here();
  std::vector<const Node*> parts{binary(1)};
  while (std::optional<Operator> op = next_operator()) {
    Node* link = make(Kind::Unary, begin, {binary(1)});
    link->op = *op;
    parts.push_back(link);
  }
  return parts.size() == 1 ? parts[0] : make(Kind::Comparison, begin, std::move(parts));
}

const Node* ExpressionParser::binary(int least_precedence) {
  uint32_t begin = here();
  const Node* lhs = unary();
  while (at(Token::Kind::Symbol)) {
    const Infix* infix = std::ranges::find_if(infixes, [&](const Infix& entry) { return at(spelling(entry.op)); });
    if (infix == std::end(infixes) || infix->precedence < least_precedence) break;
    advance();
    Node* node = make(Kind::Binary, begin, {lhs, binary(infix->precedence + 1)});
    node->op = infix->op;
    lhs = node;
  }
  return lhs;
}

const Node* ExpressionParser::unary() {
  Nesting nesting(*this);
  uint32_t begin = here();
  for (Operator op : {Operator::Negate, Operator::Plus, Operator::Invert}) {
    if (!accept(spelling(op))) continue;
    Node* node = make(Kind::Unary, begin, {unary()});
    node->op = op;
    return node;
  }
  if (accept("await")) return unary(), unsupported(begin, "'await'");
  const Node* base = postfix();
  if (!accept("**")) return base;
  Node* node = make(Kind::Binary, begin, {base, unary()});
  node->op = Operator::Pow;
  return node;
}

const Node* ExpressionParser::postfix() {
  uint32_t begin = here();
  const Node* value = atom();
  while (true) {
    if (accept(".")) {
      std::string name = identifier();
      Node* node = make(Kind::Attribute, begin, {value});
      node->text = name;
      value = node;
    } else if (accept("[")) {
      const Node* indices = sequence(&ExpressionParser::index);
      expect("]");
      value = make(Kind::Subscript, begin, {value, indices});
    } else if (accept("(")) {
      std::vector<const Node*> parts{value};
      while (!accept(")")) {
        parts.push_back(argument());
        if (!at(")")) expect(",");
      }
      value = make(Kind::Call, begin, std::move(parts));
    } else {
      return value;
    }
  }
}

const Node* ExpressionParser::argument() {
  uint32_t begin = here();
  if (accept("**")) return make(Kind::Keyword, begin, {expression()});
  if (peek(1).text == "=") {
    std::string name = identifier();
    advance();
    Node* node = make(Kind::Keyword, begin, {expression()});
    node->text = name;
    return node;
  }
  const Node* value = starred();
  return at("for") || at("async") ? comprehension(begin, value) : value;
}

const Node* ExpressionParser::index() {
  uint32_t begin = here();
  auto bound = [&] { return at_expression() ? starred() : nullptr; };
  const Node* start = at(":") ? nullptr : starred();
  if (!accept(":")) return start;
  const Node* stop = bound();
  return make(Kind::Slice, begin, {start, stop, accept(":") ? bound() : nullptr});
}

const Node* ExpressionParser::atom() {
  uint32_t begin = here();
  if (at(Token::Kind::Number)) return number();
  if (at(Token::Kind::String)) return strings();
  if (accept("(")) return display(Kind::Tuple, begin, ")");
  if (accept("[")) return display(Kind::List, begin, "]");
  if (accept("{")) return braces(begin);
  if (accept("...")) return make(Kind::Ellipsis, begin);
  if (accept("None")) return make(Kind::None, begin);
  if (at("True") || at("False")) {
    bool truth = advance().text == "True";
    Node* node = make(Kind::Number, begin);
    node->number = Number::of_bool(truth);
    return node;
  }
  if (!at(Token::Kind::Word)) expected("an expression");
  return name();
}

const Node* ExpressionParser::display(Kind kind, uint32_t begin, std::string_view closer) {
  std::vector<const Node*> items;
  while (!accept(closer)) {
    const Node* item = starred();
    bool generated = at("for") || at("async");
    if (items.empty() && (generated || (kind == Kind::Tuple && at(closer)))) {
      if (generated) item = comprehension(begin, item);
      expect(closer);
      return item;
    }
    items.push_back(item);
    if (!at(closer)) expect(",");
  }
  return make(kind, begin, std::move(items));
}

const Node* ExpressionParser::braces(uint32_t begin) {
  std::vector<const Node*> items;
  bool is_set = false;
  while (!accept("}")) {
    uint32_t first = here();
    const Node* item = accept("**") ? make(Kind::Keyword, first, {expression()}) : starred();
    if (accept(":"))
      item = make(Kind::Tuple, first, {item, expression()});
    else
      is_set |= item->kind != Kind::Keyword;
    items.push_back(at("for") || at("async") ? make(Kind::Starred, first, {comprehension(first, item)}) : item);
    if (!at("}")) expect(",");
  }
  if (is_set || std::ranges::any_of(items, [](const Node* item) { return item->kind != Kind::Tuple; }))
    return unsupported(make(is_set ? Kind::Set : Kind::Pairs, begin, std::move(items)), "a set or a computed dict");
  std::vector<const Node*> parts;
  for (const Node* pair : items) parts.insert(parts.end(), pair->children.begin(), pair->children.end());
  return make(Kind::Dict, begin, std::move(parts));
}

const Node* ExpressionParser::comprehension(uint32_t begin, const Node* item) {
  std::vector<const Node*> parts{item};
  while (accept("async") || at("for")) {
    uint32_t clause_begin = here();
    expect("for");
    std::vector<const Node*> clause{targets()};
    expect("in");
    do clause.push_back(logical(Operator::Or));
    while (accept("if"));
    parts.push_back(make(Kind::Clause, clause_begin, std::move(clause)));
  }
  Node* node = make(Kind::Comprehension, begin, std::move(parts));
  if (at(")")) node->text = "generator";
  return node;
}

}  // namespace tegula::frontend
