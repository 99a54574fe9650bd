#include "standalone/python/objects.h"

namespace tegula::standalone {

const Value& known(const Value& value) {
  if (value.unset() && value.unset()->why) throw frontend::SourceError(ErrorKind::Kernel, *value.unset()->why);
  return value;
}

// Lists may hold each other to any depth, so the outermost destructor takes them apart in a loop.
Thing::~Thing() {
  thread_local std::vector<std::vector<Value>>* pending = nullptr;
  if (pending) {
    pending->push_back(std::move(held));
    return;
  }
  std::vector<std::vector<Value>> queue;
  pending = &queue;
  for (held.clear(); !queue.empty(); held.clear()) {
    held = std::move(queue.back());
    queue.pop_back();
  }
  pending = nullptr;
}

std::vector<Value> pairs_of(const NamedValues& entries) {
  std::vector<Value> items;
  for (const auto& [name, value] : entries) items.insert(items.end(), {Value::string(name), value});
  return items;
}

Value* Record::find(std::string_view name) {
  for (size_t place = 0; place < held.size(); place += 2)
    if (*held[place].string() == name) return &parts()[place + 1];
  return nullptr;
}

Scope::~Scope() {
  for (auto& [name, value] : variables) held.push_back(std::move(value));
}

std::string type_name(const Value& value) {
  using Kind = frontend::Compound::Kind;
  if (value.object()) return as<Thing>(value)->type;
  if (const Number* number = value.number())
    return number->kind == Number::Kind::Bool ? "bool" : number->is_float() ? "float" : "int";
  if (value.string()) return "str";
  if (value.type()) return "dtype";
  if (value.builtin()) return "function";
  if (value.tensor() || compound_of(value, Kind::BlockPointer)) return "tensor";
  if (compound_of(value, Kind::Descriptor)) return "tensor_descriptor";
  if (value.items()) return compound_of(value, Kind::List) ? "list" : "tuple";
  return value.is_none() ? "NoneType" : "object";
}

const std::vector<Value>* sequence_of(const Value& value) {
  return as<List>(value) ? &as<List>(value)->parts() : value.items();
}

const Value& unboxed(const Value& value) {
  return as<Boxed>(value) && !is_a(value, "torch.dtype") ? unboxed(as<Boxed>(value)->held[0]) : value;
}

Value array_value(frontend::DType element, uint64_t address) {
  return make<Record>("array",
                      NamedValues{{"dtype", make<Boxed>("dtype", element)}, {"_address", Value::integer(address)}});
}

}  // namespace tegula::standalone
