#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "frontend/number.h"
#include "support/error.h"

namespace tegula::frontend {

/// Bytes of a source text.
struct Span {
  uint32_t begin = 0;
  uint32_t end = 0;
};

/// One node type serves the whole grammar. Each kind lists its children; those marked `?` may be null.
struct Node {
  enum class Kind : uint8_t {
    Name,  ///< `slot`
    None,
    Ellipsis,
    Number,         ///< `number`
    String,         ///< `text`
    Formatted,      ///< an f-string: String and Field parts
    Field,          ///< value, format?; `text` is the conversion: "r", "s", "a" or empty
    Tuple,          ///< items
    List,           ///< items
    Dict,           ///< a key and a value, in turn
    Starred,        ///< value
    Keyword,        ///< value; `text` is the name, empty for `**`
    Attribute,      ///< value; `text`
    Subscript,      ///< value, index
    Slice,          ///< start?, stop?, step?
    Call,           ///< callee, arguments
    Unary,          ///< operand; `op`
    Binary,         ///< lhs, rhs; `op`
    Logical,        ///< operands of `and` or `or`; `op`
    Comparison,     ///< first operand, then a Unary for each operator and its right operand
    Conditional,    ///< condition, if true, if false
    Walrus,         ///< name, value
    Comprehension,  ///< item, Clauses; `text` is "generator" if it is lazy
    Clause,         ///< target, iterable, conditions

    Block,       ///< statements
    Expression,  ///< value
    Assign,      ///< targets, value
    Update,      ///< target, value; `op`
    Annotated,   ///< target, annotation, value?
    If,          ///< condition, Block, Block?
    For,         ///< target, iterable, Block, Block?
    While,       ///< condition, Block, Block?
    With,        ///< Block, then a manager and a target? in turn
    Return,      ///< value?
    Break,
    Continue,
    Assert,  ///< condition, message?
    Delete,  ///< targets
    Raise,

    /// Valid Python that a kernel may hold but, unless it is a `Def`, not reach; `text` names it. Its child, if it has
    /// one, is what it is to host code: one of the kinds below.
    Unsupported,
    Def,        ///< a Block or a lambda's value, a Tuple of decorators, Parameters; `text`; `slot` if nested
    Parameter,  ///< annotation?, default?; `slot`; `text` is "*", "**", "/" or "=" (only by place, name), or empty
    Class,      ///< Block, a Tuple of decorators, bases; `text`
    Import,     ///< Aliases; `text` is what follows `from`
    Alias,      ///< the Name after `as`?; `text` is the dotted name, or "*"
    Global,     ///< Names
    Nonlocal,   ///< Names
    Try,        ///< Block, the Block of `else`?, that of `finally`?, the handlers' Blocks
    Set,        ///< items
    Pairs,      ///< A computed dict: a Tuple for each pair, a Keyword for each `**`, or a Starred Comprehension.
    Yield,      ///< value?, which is Starred after `from`
    Opaque,     ///< The parts of a statement that nothing here runs, such as `match`.
  };
  Kind kind = Kind::None;
  Operator op = Operator::Add;
  uint16_t height = 0;  ///< Of the tree below it.
  Span span;
  int slot = -1;  ///< Index into `Definition::names`.
  Number number;
  std::string text;
  std::vector<const Node*> children;

  const Node& operator[](size_t index) const { return *children[index]; }
};

struct ParameterSyntax {
  enum class Kind : uint8_t { Ordinary, KeywordOnly, Variadic, Keywords };
  Kind kind = Kind::Ordinary;
  int slot = 0;
  Span span;
  bool is_constexpr = false;
  const Node* default_value = nullptr;
};

/// Where a function is written.
struct Source {
  std::string text;  ///< From `def` on.
  std::string file;
  uint32_t first_line = 1;
};

/// A parsed `def`, or a whole module. Every name that it mentions, local or not, has a slot, so that an environment is
/// a vector.
struct Definition {
  Source source;
  std::string name;
  std::vector<ParameterSyntax> parameters;
  const Node* body = nullptr;
  std::vector<std::string> names;
  std::unordered_map<std::string, int> slots;  ///< The inverse of `names`.
  std::deque<Node> nodes;
  std::vector<uint32_t> line_starts;

  struct Position {
    uint32_t line;    ///< In the file, from 1.
    uint32_t column;  ///< In bytes, from 1.
  };
  Position position(uint32_t offset) const;
  std::string_view text(Span span) const {
    return std::string_view(source.text).substr(span.begin, span.end - span.begin);
  }
  /// "file:line:column: ", the heading, and below them the source line with the span underlined.
  std::string quote(Span span, std::string_view heading) const;
};

/// An error whose message already shows its place.
class SourceError : public Error {
 public:
  using Error::Error;
};

/// The `Def` of a nested `def` or a lambda; null for any other node.
const Node* inner_function(const Node& node);
/// Sets `assigned[slot]` for every name that running the node may bind.
void find_assigned_names(const Node& node, std::vector<bool>& assigned);

}  // namespace tegula::frontend
