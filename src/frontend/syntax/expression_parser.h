#pragma once

#include <initializer_list>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/syntax/lexer.h"

namespace tegula::frontend {

/// A cursor over tokens, and the expression grammar. The statement parser builds on it, and each field of an f-string
/// gets one of its own.
class ExpressionParser {
 public:
  ExpressionParser(Definition& definition, Span part, bool enclosed);

  /// One expression, or a tuple of several without brackets.
  const Node* expressions() { return sequence(&ExpressionParser::starred); }

 protected:
  using Kind = Node::Kind;

  /// Bounds the recursion, here and in whatever walks the tree.
  class Nesting {
   public:
    explicit Nesting(ExpressionParser& parser);
    Nesting(const Nesting&) = delete;
    Nesting& operator=(const Nesting&) = delete;
    ~Nesting() { --parser_.depth_; }

   private:
    ExpressionParser& parser_;
  };

  const Token& peek(size_t ahead = 0) const;
  const Token& advance();
  uint32_t here() const { return peek().span.begin; }
  bool at(std::string_view text) const { return peek().text == text; }
  bool at(Token::Kind kind) const { return peek().kind == kind; }
  bool accept(std::string_view text) { return at(text) && (advance(), true); }
  bool accept(Token::Kind kind) { return at(kind) && (advance(), true); }
  void expect(std::string_view text);
  std::string identifier();
  [[noreturn]] void expected(std::string_view what) const;
  bool at_expression() const;

  /// A node that spans from `begin` to the last token taken.
  Node* make(Kind kind, uint32_t begin, std::vector<const Node*> children = {});
  const Node* unsupported(uint32_t begin, std::string_view what);
  const Node* unsupported(const Node* meaning, std::string_view what);
  int slot_of(std::string_view name);

  const Node* expression();
  const Node* starred();
  const Node* targets() { return sequence(&ExpressionParser::target); }
  const Node* target();
  const Node* name();
  const Node* argument();
  /// Appends a function's parameters, and takes the `closer` after them.
  void parameters(std::string_view closer, std::vector<const Node*>& parts);

  Definition& definition_;

 private:
  const Node* sequence(const Node* (ExpressionParser::*item)());
  const Node* lambda(uint32_t begin);
  const Node* yield(uint32_t begin);
  const Node* logical(Operator op);
  const Node* negation();
  const Node* comparison();
  const Node* binary(int least_precedence);
  const Node* unary();
  const Node* postfix();
  const Node* index();
  const Node* atom();
  const Node* display(Kind kind, uint32_t begin, std::string_view closer);
  const Node* braces(uint32_t begin);
  const Node* comprehension(uint32_t begin, const Node* item);
  const Node* number();
  const Node* strings();
  /// Appends a literal's text and fields, from `at` to its end or to the end of the field that it is a format of.
  uint32_t string_parts(const StringLiteral& literal, uint32_t at, bool in_field, std::vector<const Node*>& parts);
  uint32_t field(const StringLiteral& literal, uint32_t at, std::vector<const Node*>& parts);
  const Node* text_node(Span span, std::string text);

  std::vector<Token> tokens_;
  size_t next_ = 0;
  uint32_t last_end_ = 0;
  int depth_ = 0;
};

}  // namespace tegula::frontend
