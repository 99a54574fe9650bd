#include "standalone/python/effects.h"

#include <algorithm>
#include <span>

#include "frontend/syntax/lexer.h"
#include "support/stack.h"

namespace tegula::standalone {
namespace {

using frontend::Node;
using Kind = Node::Kind;

bool is_mutator(std::string_view method) {
  constexpr std::string_view names[] = {"add",     "append", "clear",   "discard",    "extend", "insert", "pop",
                                        "popitem", "remove", "reverse", "setdefault", "sort",   "update"};
  return std::ranges::binary_search(names, method);
}

}  // namespace

std::string bound_name(const frontend::Definition& module, const Node& alias) {
  return alias.children[0] ? module.names[alias[0].slot] : alias.text.substr(0, alias.text.find('.'));
}

EffectFinder::EffectFinder(const frontend::Definition& module) : module_(module) {
  Summary top;
  scan(*module.body, false, top);
  for (const Node* wrapped : top.definitions) {
    const Node& definition = (*wrapped)[0];
    if (definition.kind == Kind::Import) continue;
    Summary own;
    scan(definition, true, own);
    Summary& shared = functions_[definition.text];
    shared.read.merge(own.read);
    for (const std::string& name : own.changed) {
      bool is_local = own.bound.contains(name) && !own.global.contains(name);
      is_local ? void(shared.changes_aliases = true) : void(shared.changed.insert(name));
    }
    shared.global.merge(own.global);
  }
}

void EffectFinder::scan_change(const Node& object, Summary& summary) const {
  const Node* root = &object;
  while (root->kind == Kind::Attribute || root->kind == Kind::Subscript || root->kind == Kind::Call) root = &(*root)[0];
  if (root->kind == Kind::Name) summary.changed.insert(module_.names[root->slot]);
}

void EffectFinder::scan_target(const Node* target, Summary& summary) const {
  if (!target) return;
  if (target->kind == Kind::Name)
    ++summary.bound[module_.names[target->slot]];
  else if (target->kind == Kind::Attribute || target->kind == Kind::Subscript)
    scan_change(*target, summary);
  else
    for (const Node* item : target->children) scan_target(item, summary);
}

void EffectFinder::scan(const Node& node, bool enters_functions, Summary& summary) const {
  if (stack_is_low()) frontend::fail_syntax(module_, node.span, "this is nested too deeply for the stack");
  std::span<const Node* const> parts = node.children;
  switch (node.kind) {
    case Kind::Name: summary.read.insert(module_.names[node.slot]); break;
    case Kind::Assign:
      for (const Node* target : parts.first(parts.size() - 1)) scan_target(target, summary);
      break;
    case Kind::Update: scan_change(node[0], summary); [[fallthrough]];
    case Kind::Annotated:
    case Kind::Walrus:
    case Kind::For:
    case Kind::Delete: scan_target(parts[0], summary); break;
    case Kind::With:
      for (size_t i = 2; i < parts.size(); i += 2) scan_target(parts[i], summary);
      break;
    case Kind::Call:
      if (node[0].kind == Kind::Attribute && is_mutator(node[0].text)) scan_change(node[0], summary);
      break;
    case Kind::Parameter:
      if (enters_functions) ++summary.bound[module_.names[node.slot]];
      break;
    case Kind::Alias: ++summary.bound[bound_name(module_, node)]; return;
    case Kind::Global:
      for (const Node* name : parts) summary.global.insert(module_.names[name->slot]);
      break;
    case Kind::Unsupported:
      if (!parts.empty() && (node[0].kind == Kind::Import || !node[0].text.empty()))
        summary.definitions.push_back(&node);
      break;
    case Kind::Def:
    case Kind::Class:
      if (node.text.empty()) break;  // Nothing says when a lambda runs, so it may run now.
      ++summary.bound[node.text];
      if (!enters_functions) parts = parts.subspan(1);
      break;
    default: break;
  }
  for (const Node* part : parts)
    if (part) scan(*part, enters_functions, summary);
}

Effects EffectFinder::effects_of(const Node& statement) const {
  Summary own;
  scan(statement, false, own);
  Effects effects{.changed = own.changed};
  for (const auto& [name, places] : own.bound) effects.bound.insert(name);
  // Whatever is changed under a name that was only just bound may be anything that the statement can reach.
  bool changes_aliases = std::ranges::any_of(own.changed, [&](const auto& name) { return own.bound.contains(name); });

  std::set<std::string> reached = own.read;
  for (std::vector<std::string> open(reached.begin(), reached.end()); !open.empty();) {
    auto function = functions_.find(open.back());
    open.pop_back();
    if (function == functions_.end()) continue;
    const Summary& callee = function->second;
    effects.bound.insert(callee.global.begin(), callee.global.end());
    effects.changed.insert(callee.changed.begin(), callee.changed.end());
    changes_aliases |= callee.changes_aliases;
    for (const std::string& name : callee.read)
      if (reached.insert(name).second) open.push_back(name);
  }
  if (changes_aliases) effects.changed.insert(own.read.begin(), own.read.end());

  for (const Node* wrapped : own.definitions) {
    const Node& definition = (*wrapped)[0];
    auto is_sole = [&](const Node* alias) { return own.bound[bound_name(module_, *alias)] == 1; };
    if (wrapped != &statement && (definition.kind == Kind::Import ? std::ranges::all_of(definition.children, is_sole)
                                                                  : own.bound[definition.text] == 1))
      effects.sole_definitions.push_back(wrapped);
  }
  return effects;
}

}  // namespace tegula::standalone
