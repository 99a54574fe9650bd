#include "standalone/python/consequences.h"

namespace tegula::standalone {
namespace {

/// Null if there is no such variable.
Scope* owner_of(const std::string& name, Module& module, Scope* closure) {
  for (; closure; closure = closure->outer())
    if (closure->variables.contains(name)) return closure;
  return module.scope.variables.contains(name) ? &module.scope : nullptr;
}

bool is_code(const Value& value) {
  return value.builtin() || as<Function>(value) || as<Decorated>(value) || as<Native>(value) || as<Library>(value) ||
         as<Neighbor>(value) || as<Deferred>(value);
}

}  // namespace

Consequences::Consequences(Modules& modules, Module& module, const Effects& effects, int64_t& steps_left)
    : modules_(modules) {
  note_changes(module, nullptr, effects);
  if (effects.calls) follow_reads(module, nullptr, effects);
  for (size_t next = 0; next < leads_.size(); ++next) {
    Lead lead = leads_[next];
    if (steps_left > 0) {
      size_t before = leads_.size();
      follow(lead);
      steps_left -= static_cast<int64_t>(1 + leads_.size() - before);
    } else {
      changes_aliases_ = true;
    }
  }
}

void Consequences::note_changes(Module& module, Scope* closure, const Effects& effects) {
  for (const std::string& name : effects.changed) {
    Scope* owner = owner_of(name, module, closure);
    if (!owner) {
      if (name == "globals" || name == "locals" || name == "vars") note_rebinding_of_all(module);
      continue;
    }
    changed_.push_back(modules_.resolved(owner->variables[name]));
    if (as<Neighbor>(changed_.back())) rebound_.emplace_back(owner, name);
  }
  for (const std::string& name : effects.bound) {
    if (name == "*")
      gaining_names_.push_back(&module);
    else
      rebound_.emplace_back(&module.scope, name);
  }
  for (const std::string& name : effects.nonlocal)
    if (Scope* owner = owner_of(name, module, closure); owner && owner != &module.scope)
      rebound_.emplace_back(owner, name);
}

/// Imports and functions are spared, or the error could not be shown at the constant that a kernel needs.
void Consequences::note_rebinding_of_all(Module& module) {
  gaining_names_.push_back(&module);
  for (const auto& [name, value] : module.scope.variables)
    if (!is_code(value) && !name.starts_with("__")) rebound_.emplace_back(&module.scope, name);
}

void Consequences::follow_reads(Module& module, Scope* closure, const Effects& effects) {
  for (const std::string& name : effects.read)
    if (Scope* owner = owner_of(name, module, closure))
      leads_.push_back({modules_.resolved(owner->variables[name]), &effects});
}

void Consequences::follow(const Lead& lead) {
  auto follow_all = [&](std::span<const Value> values) {
    for (const Value& value : values) leads_.push_back({value, lead.reader});
  };
  if (const Neighbor* neighbor = as<Neighbor>(lead.value)) {
    if (!searched_.emplace(neighbor->stem, lead.reader).second) return;
    for (const std::string& name : lead.reader->attributes) {
      try {
        if (std::optional<Value> member = modules_.member(*neighbor, name)) follow_all({&*member, 1});
      } catch (const Error&) {  // Whoever needs that member will hear of it.
      }
    }
    return;
  }
  if (lead.value.items() && seen_.insert(lead.value.items()).second) follow_all(*lead.value.items());
  const Thing* thing = as<Thing>(lead.value);
  // A kernel changes nothing of the host's.
  if (!thing || as<Decorated>(lead.value) || !seen_.insert(thing).second) return;
  if (const Function* function = as<Function>(lead.value)) follow_call(*function);
  if (const Native* method = as<Native>(lead.value); method && !thing->last_known_parts().empty()) {
    std::string_view name = method->entry.name;
    if (is_mutator(name.substr(name.rfind('.') + 1))) changed_.push_back(thing->last_known_parts()[0]);
  }
  follow_all(thing->last_known_parts());
}

void Consequences::follow_call(const Function& function) {
  const Effects& effects = function.module.finder.effects_of_call(function.node);
  Scope* closure = as<Scope>(function.closure());
  changes_aliases_ |= effects.changes_aliases;
  note_changes(function.module, closure, effects);
  follow_reads(function.module, closure, effects);
}

bool Consequences::are_none() const {
  return !changes_aliases_ && changed_.empty() && rebound_.empty() && gaining_names_.empty();
}

void Consequences::put_in_doubt(const Value& reason) const {
  for (const Value& value : changed_) Thing::doubt(value, reason);
  if (changes_aliases_)
    for (const Lead& lead : leads_) Thing::doubt(lead.value, reason);
  for (const auto& [scope, name] : rebound_) scope->variables[name] = reason;
  for (Module* module : gaining_names_) module->wildcard = reason;
}

}  // namespace tegula::standalone
