#include "standalone/python/effects.h"

#include <algorithm>
#include <span>

#include "frontend/syntax/lexer.h"
#include "support/stack.h"

namespace tegula::standalone {
namespace {

using frontend::Node;
using Kind = Node::Kind;

}  // namespace

bool is_mutator(std::string_view method) {
  constexpr std::string_view names[] = {"add",     "append", "clear",   "discard",    "extend", "insert", "pop",
                                        "popitem", "remove", "reverse", "setdefault", "sort",   "update"};
  return std::ranges::binary_search(names, method);
}

std::string bound_name(const frontend::Definition& module, const Node& alias) {
  return alias.children[0] ? module.names[alias[0].slot] : alias.text.substr(0, alias.text.find('.'));
}

EffectFinder::EffectFinder(const frontend::Definition& module) : module_(module) {
  Summary top;
  scan(*module.body, false, top);
  for (const Node* wrapped : top.definitions)
    if (const Node& definition = (*wrapped)[0]; definition.kind != Kind::Import)
      functions_.emplace(definition.text, &definition);
}

const Effects& EffectFinder::effects_of_call(const Node& definition) {
  if (auto found = calls_.find(&definition); found != calls_.end()) return found->second;
  Summary own;
  scan(definition, true, own);
  Effects effects{.bound = own.global, .nonlocal = own.nonlocal, .read = own.read, .attributes = own.attributes};
  for (const std::string& name : own.changed) {
    if (own.bound.contains(name) && !own.global.contains(name))
      effects.changes_aliases = true;
    else
      effects.changed.insert(name);
  }
  return calls_[&definition] = std::move(effects);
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
    case Kind::Attribute: summary.attributes.insert(node.text); break;
    case Kind::Call:
      summary.calls = true;
      if (node[0].kind == Kind::Attribute && is_mutator(node[0].text)) scan_change(node[0], summary);
      break;
    case Kind::Parameter:
      if (enters_functions) ++summary.bound[module_.names[node.slot]];
      break;
    case Kind::Alias: ++summary.bound[bound_name(module_, node)]; return;
    case Kind::Global:
      for (const Node* name : parts) summary.global.insert(module_.names[name->slot]);
      break;
    case Kind::Nonlocal:
      for (const Node* name : parts) summary.nonlocal.insert(module_.names[name->slot]);
      break;
    case Kind::Unsupported:
      if (!parts.empty() && (node[0].kind == Kind::Import || !node[0].text.empty()))
        summary.definitions.push_back(&node);
      break;
    case Kind::Def:
    case Kind::Class:
      if (node.text.empty()) break;  // Nothing says when a lambda runs, so it may run now.
      ++summary.bound[node.text];
      summary.calls |= !node[1].children.empty();
      if (!enters_functions) parts = parts.subspan(1);
      break;
    default: break;
  }
  for (const Node* part : parts)
    if (part) scan(*part, enters_functions, summary);
}

Effects EffectFinder::effects_of(const Node& statement) {
  Summary own;
  scan(statement, false, own);
  Effects effects{.changed = own.changed, .read = own.read, .attributes = own.attributes, .calls = own.calls};
  for (const auto& [name, places] : own.bound) effects.bound.insert(name);
  // Whatever is changed under a name that was only just bound may be anything that the statement can reach.
  bool changes_aliases = std::ranges::any_of(own.changed, [&](const auto& name) { return own.bound.contains(name); });

  std::set<std::string> reached = own.read;
  for (std::vector<std::string> open(reached.begin(), reached.end()); !open.empty();) {
    auto [function, end] = functions_.equal_range(open.back());
    for (open.pop_back(); function != end; ++function) {
      const Effects& callee = effects_of_call(*function->second);
      effects.bound.insert(callee.bound.begin(), callee.bound.end());
      effects.changed.insert(callee.changed.begin(), callee.changed.end());
      changes_aliases |= callee.changes_aliases;
      for (const std::string& name : callee.read)
        if (reached.insert(name).second) open.push_back(name);
    }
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
