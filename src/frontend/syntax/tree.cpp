#include "frontend/syntax/tree.h"

#include <algorithm>

#include "support/stack.h"
#include "support/text.h"

namespace tegula::frontend {
namespace {

constexpr size_t max_context = 200;

void mark_target(const Node* target, std::vector<bool>& assigned) {
  if (!target) return;
  if (target->kind == Node::Kind::Name) {
    assigned[target->slot] = true;
  } else if (target->kind == Node::Kind::Subscript || target->kind == Node::Kind::Attribute) {
    mark_target(target->children[0], assigned);
  } else {
    for (const Node* item : target->children) mark_target(item, assigned);
  }
}

bool continues_character(char byte) { return (byte & 0xC0) == 0x80; }

size_t character_start(std::string_view text, size_t at) {
  while (at > 0 && at < text.size() && continues_character(text[at])) --at;
  return at;
}

}  // namespace

Definition::Position Definition::position(uint32_t offset) const {
  auto start = std::upper_bound(line_starts.begin(), line_starts.end(), offset) - 1;
  return {source.first_line + static_cast<uint32_t>(start - line_starts.begin()), offset - *start + 1};
}

std::string Definition::quote(Span span, std::string_view heading) const {
  auto [line_number, column] = position(span.begin);
  std::string_view line = std::string_view(source.text).substr(span.begin - (column - 1));
  line = line.substr(0, line.find_first_of("\r\n"));
  size_t first = std::min<size_t>(column - 1, line.size());
  size_t indent = std::min(line.find_first_not_of(" \t"), first);
  // A generated line may have any length.
  if (first - indent > max_context) indent = character_start(line, first - max_context);
  line = line.substr(0, character_start(line, first + max_context));

  std::string marks;
  for (char byte : line.substr(indent, first - indent))
    if (!continues_character(byte)) marks += byte == '\t' ? '\t' : ' ';
  marks += '^';
  for (size_t i = first + 1; i < line.size() && i < first + (span.end - span.begin); ++i)
    if (!continues_character(line[i])) marks += '~';
  return concat(source.file, ":", line_number, ":", column, ": ", heading, "\n    ", line.substr(indent), "\n    ",
                marks);
}

const Node* inner_function(const Node& node) {
  bool is_one = node.kind == Node::Kind::Unsupported && !node.children.empty() && node[0].kind == Node::Kind::Def;
  return is_one ? &node[0] : nullptr;
}

void find_assigned_names(const Node& node, std::vector<bool>& assigned) {
  using Kind = Node::Kind;
  if (stack_is_low()) fail(ErrorKind::Kernel, "this is nested too deeply for the stack");
  switch (node.kind) {
    case Kind::Assign:
      for (size_t i = 0; i + 1 < node.children.size(); ++i) mark_target(node.children[i], assigned);
      break;
    case Kind::Update:
    case Kind::Annotated:
    case Kind::Walrus:
    case Kind::For: mark_target(node.children[0], assigned); break;
    case Kind::With:
      for (size_t i = 2; i < node.children.size(); i += 2) mark_target(node.children[i], assigned);
      break;
    case Kind::Delete: mark_target(&node, assigned); break;
    case Kind::Unsupported:
      if (const Node* inner = inner_function(node)) {
        if (inner->slot >= 0) assigned[inner->slot] = true;
        for (size_t i = 2; i < inner->children.size(); ++i) find_assigned_names((*inner)[i], assigned);
      }
      return;
    default: break;
  }
  for (const Node* child : node.children)
    if (child) find_assigned_names(*child, assigned);
}

}  // namespace tegula::frontend
