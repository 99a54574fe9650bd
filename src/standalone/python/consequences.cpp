// What code that could not be run may have changed in any module: by its own effects, and by those of each function
// that it can get hold of through an import, a variable or a container.

#include <utility>

#include "standalone/python/modules.h"

namespace tegula::standalone {
namespace {

bool is_code(const Value& value) {
  return is_among(type_name(value), " JITFunction KernelInterface function import module ");
}

class Consequences {
 public:
  Consequences(Modules& modules, const Value& reason) : modules_(modules), reason_(reason) {}

  void spread(Module& module, const Value& scope, const Effects& effects) {
    calls_ = effects.calls;
    follow_code(module, scope, effects);
    for (const auto& [name, places] : effects.bound)
      name == "*" ? rebind_all(module) : void(rebound_.emplace_back(&module.owner_of(name, scope), name));
    for (const Value& interrupted : std::exchange(modules_.interrupted, {})) add(interrupted, effects);
    std::vector<Value> kept{reason_};
    for (const Node* wrapped : effects.definitions) {
      if ((*wrapped)[0].kind == Node::Kind::Import) continue;
      kept.push_back(make<Function>(module, (*wrapped)[0], std::vector{scope}));
      if (effects.read.contains((*wrapped)[0].text)) add(kept.back(), effects);
    }
    for (size_t next = 0; next < leads_.size() && modules_.leads_left > 0; ++next) follow(Lead(leads_[next]));
    if (modules_.leads_left <= 0) modules_.doubt = reason_;

    for (const auto& [value, reader, is_changed] : leads_) {
      // Looking at an iterator uses it up.
      bool changes = is_changed || changes_aliases_ || as<Iterator>(value);
      if (value.object() && changes && !is_a(value, "enumeration") && as<Thing>(value)->doubt.is_none())
        as<Thing>(value)->doubt = reason_;
      if (!value.items() && !as<Library>(value) && !as<Decorated>(value)) kept.push_back(value);
    }
    for (const auto& [owner, name] : rebound_) {
      if (auto old = owner->variables.find(name); old != owner->variables.end()) kept.push_back(old->second);
      owner->variables[name] = reason_;
    }
    modules_.possible_parts[reason_.unset()->why.get()] = std::move(kept);
  }

 private:
  struct Lead {
    Value value;
    const Effects* reader;  ///< Says which of a module's members may be wanted.
    bool is_changed;        ///< Whether the source shows that it, or something in it, is changed.
  };

  void add(const Value& value, const Effects& reader, bool is_changed = false) {
    --modules_.leads_left;
    const void* identity = value.object()  ? value.object()
                           : value.items() ? static_cast<const void*>(value.items())
                           : value.unset() ? value.unset()->why.get()
                                           : nullptr;
    if (identity && seen_.emplace(identity, is_a(value, "module") ? &reader : nullptr, is_changed).second)
      leads_.push_back({value, &reader, is_changed});
  }

  void follow_code(Module& module, const Value& closure, const Effects& effects) {
    changes_aliases_ |= effects.changes_aliases;
    for (const std::string& name : effects.read) {
      bool is_changed = effects.changed.contains(name);
      auto& variables = module.owner_of(name, effects.global.contains(name) ? Value() : closure).variables;
      if (variables.contains(name))
        add(variables[name], effects, is_changed);
      else if (is_changed)
        is_among(name, " globals locals vars ") ? rebind_all(module) : void(changes_aliases_ = true);
    }
    for (const std::string& name : effects.rebound) {
      rebound_.emplace_back(&module.owner_of(name, closure), name);
      rebound_.emplace_back(&module.scope, name);
    }
  }

  /// Imports and functions are spared, or the error could not be shown at the constant that a kernel needs.
  void rebind_all(Module& module) {
    module.wildcard = reason_;
    for (const auto& [name, value] : module.scope.variables)
      if (!is_code(value) && !name.starts_with("__")) rebound_.emplace_back(&module.scope, name);
  }

  void follow(const Lead& lead) {
    const auto& [value, reader, is_changed] = lead;
    auto add_all = [&](Values values, bool are_changed) {
      for (const Value& part : values) add(part, *reader, are_changed);
    };
    if (value.items()) return add_all(*value.items(), is_changed);
    if (!calls_ && !is_changed && !changes_aliases_ && (value.unset() || is_code(value))) return;
    if (value.unset()) return add_all(modules_.possible_parts[value.unset()->why.get()], is_changed);
    if (as<Deferred>(value)) return add(modules_.resolved(value), *reader, is_changed);
    const std::vector<Value>& held = as<Thing>(value)->held;
    calls_ |= as<Iterator>(value) != nullptr;
    if (const Function* function = as<Function>(value)) {
      follow_code(function->module, held[0], function->module.effects_of(function->node));
      add_all(Values(held).subspan(1), false);
    } else if (const Scope* scope = as<Scope>(value)) {
      for (const auto& [name, variable] : scope->variables) add(variable, *reader);
    } else if (as<Decorated>(value)) {  // A kernel changes nothing of the host's.
      if (is_changed && reader->attributes.contains("configs")) add(held[0], *reader, is_a(held[0], "autotune"));
    } else if (const Library* library = as<Library>(value); library && is_changed) {
      if (library->path == "os" && reader->attributes.contains("environ")) add(modules_.environment, *reader, true);
      for (const std::string& name : reader->assigned_attributes)
        modules_.patched[{library->path.substr(0, library->path.find('.')), name}] = reason_;
    } else if (const Neighbor* neighbor = as<Neighbor>(value)) {
      for (const std::string& name : reader->attributes) try {
          Module* module = modules_.open(*neighbor);
          if (module && is_changed && reader->assigned_attributes.contains(name))
            rebound_.emplace_back(&module->scope, name);
          add(modules_.member(*neighbor, name).value_or(Value()), *reader, is_changed);
        } catch (const Error&) {  // Whoever needs that member will hear of it.
        }
    } else {
      std::string_view name = as<Native>(value) ? as<Native>(value)->entry.name : "";
      add_all(held, is_changed || is_mutator(name.substr(name.rfind('.') + 1)));
    }
  }

  Modules& modules_;
  const Value& reason_;
  std::vector<Lead> leads_;
  std::set<std::tuple<const void*, const Effects*, bool>> seen_;
  std::vector<std::pair<Scope*, std::string>> rebound_;
  bool calls_ = false;
  bool changes_aliases_ = false;  ///< Then any lead may change.
};

}  // namespace

Value Modules::put_in_doubt(Module& module, const Value& scope, const Node& failed, const Error& error) {
  Value reason = Value::unset(error.what());
  Consequences(*this, reason).spread(module, scope, effects_of_running(module.syntax, failed));
  return reason;
}

}  // namespace tegula::standalone
