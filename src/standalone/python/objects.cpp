#include "standalone/python/objects.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

namespace tegula::standalone {

const Value& known(const Value& value) {
  if (value.unset() && value.unset()->why) throw frontend::SourceError(ErrorKind::Kernel, *value.unset()->why);
  return value;
}

// Lists may hold each other to any depth, so the outermost destructor takes them apart in a loop.
Thing::~Thing() {
  thread_local std::vector<std::vector<Value>>* pending = nullptr;
  if (pending) {
    pending->push_back(std::move(parts_));
    return;
  }
  std::vector<std::vector<Value>> queue;
  pending = &queue;
  for (parts_.clear(); !queue.empty(); parts_.clear()) {
    parts_ = std::move(queue.back());
    queue.pop_back();
  }
  pending = nullptr;
}

std::vector<Value>& Thing::parts() {
  known(doubt_);
  return parts_;
}

void Thing::doubt(const Value& value, const Value& reason) {
  std::unordered_set<const void*> seen;
  for (std::vector<const Value*> open{&value}; !open.empty();) {
    const Value& next = *open.back();
    open.pop_back();
    Thing* thing = as<Thing>(next);
    bool changes = thing && thing->is_mutable() && thing->doubt_.is_none();
    if (changes) thing->doubt_ = reason;
    if (!changes && !(next.items() && seen.insert(next.items()).second)) continue;
    for (const Value& part : changes ? thing->parts_ : *next.items()) open.push_back(&part);
  }
}

Record::Record(std::string type, const NamedValues& attributes) : type(std::move(type)) {
  for (const auto& [name, value] : attributes) {
    names.push_back(name);
    parts_.push_back(value);
  }
}

Value* Record::find(std::string_view name) {
  size_t place = std::ranges::find(names, name) - names.begin();
  return place < names.size() ? &parts()[place] : nullptr;
}

Scope::~Scope() {
  for (auto& [name, value] : variables) parts_.push_back(std::move(value));
}

Enclosures::~Enclosures() {
  for (const std::weak_ptr<Scope>& each : scopes_)
    if (std::shared_ptr<Scope> scope = each.lock()) scope->variables.clear();
}

void Enclosures::add(Scope* scope) {
  for (; scope; scope = scope->outer()) {
    if (std::exchange(scope->is_enclosed, true)) return;
    if (scopes_.size() == scopes_.capacity()) {
      std::erase_if(scopes_, [](const std::weak_ptr<Scope>& each) { return each.expired(); });
      scopes_.reserve(2 * scopes_.size());
    }
    scopes_.push_back(scope->weak_from_this());
  }
}

Value array_value(frontend::DType element, uint64_t address) {
  return make<Record>("array", NamedValues{{"dtype", element}, {"_address", Value::integer(address)}});
}

}  // namespace tegula::standalone
