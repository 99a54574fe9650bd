#include "standalone/python/effects.h"

#include <span>
#include <utility>

#include "frontend/syntax/lexer.h"
#include "support/stack.h"

namespace tegula::standalone {
namespace {

using Kind = Node::Kind;

/// Of the standard library's functions.
bool changes_first_argument(std::string_view function) {
  return is_among(function,
                  " heapify heappop heappush heappushpop heapreplace insort insort_left insort_right shuffle setitem"
                  " delitem iadd iconcat imul ior setattr delattr ");
}

struct Scanner : Effects {
  const frontend::Definition& module;
  bool enters_functions;
  std::set<std::string> nonlocal;

  void scan_change(const Node& object) {
    const Node* root = &object;
    while (root->kind == Kind::Attribute || root->kind == Kind::Subscript || root->kind == Kind::Call)
      changes_aliases |= std::exchange(root, root->children[0])->kind == Kind::Call;
    root->kind == Kind::Name ? void(changed.insert(module.names[root->slot])) : void(changes_aliases = true);
  }

  void scan_target(const Node* target) {
    if (!target) return;
    if (target->kind == Kind::Name) return void(++bound[module.names[target->slot]]);
    if (target->kind == Kind::Attribute) assigned_attributes.insert(target->text);
    if (target->kind == Kind::Attribute || target->kind == Kind::Subscript) return scan_change(*target);
    for (const Node* item : target->children) scan_target(item);
  }

  void include(Effects inner) {
    for (auto names :
         {&Effects::rebound, &Effects::read, &Effects::changed, &Effects::attributes, &Effects::assigned_attributes})
      (this->*names).merge(inner.*names);
    calls |= inner.calls;
    changes_aliases |= inner.changes_aliases;
  }

  void scan(const Node& node) {
    if (stack_is_low()) frontend::fail_syntax(module, node.span, "this is nested too deeply for the stack");
    std::span<const Node* const> parts = node.children;
    switch (node.kind) {
      case Kind::Name: read.insert(module.names[node.slot]); break;
      case Kind::Assign:
        for (const Node* target : parts.first(parts.size() - 1)) scan_target(target);
        break;
      case Kind::Update: scan_change(node[0]); [[fallthrough]];
      case Kind::Annotated:
      case Kind::Walrus:
      case Kind::For:
      case Kind::Delete: scan_target(parts[0]); break;
      case Kind::With:
        for (size_t i = 2; i < parts.size(); i += 2) scan_target(parts[i]);
        break;
      case Kind::Attribute:
        attributes.insert(node.text);
        if (is_mutator(node.text)) scan_change(node);
        break;
      case Kind::Call:
        calls = true;
        if (parts.size() > 1 &&
            changes_first_argument(node[0].kind == Kind::Name ? module.names[node[0].slot] : node[0].text))
          scan_change(node[1]);
        break;
      case Kind::Yield: yields = true; break;
      case Kind::Alias: ++bound[bound_name(module, node)]; return;
      case Kind::Global:
      case Kind::Nonlocal:
        for (const Node* name : parts) (node.kind == Kind::Global ? global : nonlocal).insert(module.names[name->slot]);
        break;
      case Kind::Unsupported:
        if (!parts.empty() && (node[0].kind == Kind::Import || !node[0].text.empty())) definitions.push_back(&node);
        break;
      case Kind::Comprehension: {
        Effects inner = effects_of_body(module, node);
        for (const std::string& name : std::exchange(inner.rebound, {})) ++bound[name];
        include(std::move(inner));
        return scan(node[1][1]);
      }
      case Kind::Def:
      case Kind::Class:
        // Nothing says when a lambda runs, so it may run now.
        if (enters_functions || node.text.empty())
          include(effects_of_body(module, node));
        else if (node.kind == Kind::Class)
          include(effects_of_running(module, node[0]));
        if (!node.text.empty()) ++bound[node.text];
        calls |= !node[1].children.empty();
        parts = parts.subspan(1);
        break;
      default: break;
    }
    for (const Node* part : parts)
      if (part) scan(*part);
  }

  Effects finish() {
    nonlocal.insert(global.begin(), global.end());
    for (const std::string& name : nonlocal) bound.erase(name);
    rebound.merge(nonlocal);
    for (const std::string& name : changed) changes_aliases |= bound.contains(name);
    return std::move(*this);
  }
};

}  // namespace

Effects effects_of_running(const frontend::Definition& module, const Node& node) {
  Scanner scanner{{}, module, false};
  scanner.scan(node);
  return scanner.finish();
}

Effects effects_of_body(const frontend::Definition& module, const Node& code) {
  Scanner scanner{{}, module, true};
  scanner.scan(code[0]);
  if (code.kind == Kind::Class) return scanner.finish();
  std::span<const Node* const> rest = std::span(code.children).subspan(1);
  if (code.kind == Kind::Comprehension) {
    for (const Node* clause : rest) scanner.scan(*clause);
    for (const auto& [name, places] : std::exchange(scanner.bound, {})) scanner.rebound.insert(name);  // By `:=`.
    for (const Node* clause : rest) scanner.scan_target(clause->children[0]);
  } else {
    for (const Node* parameter : rest.subspan(1)) ++scanner.bound[module.names[parameter->slot]];
  }
  Effects effects = scanner.finish();
  for (const auto& [name, places] : effects.bound)
    if (!effects.rebound.contains(name)) effects.read.erase(name), effects.changed.erase(name);
  return effects;
}

bool is_mutator(std::string_view method) {
  return method.ends_with("_update") ||
         is_among(method,
                  " add append clear discard extend insert pop popitem remove reverse setdefault sort update"
                  " __delitem__ __iadd__ __imul__ __ior__ __setitem__ ");
}

std::string bound_name(const frontend::Definition& module, const Node& alias) {
  return alias.children[0] ? module.names[alias[0].slot] : alias.text.substr(0, alias.text.find('.'));
}

}  // namespace tegula::standalone
