#include "standalone/python/interpreter.h"

namespace tegula::standalone {
namespace {

/// Whether Python's object surely lacks an attribute that is not known here.
bool lacks(const Value& owner, std::string_view name) {
  std::string type = type_name(owner);
  if (name == "__next__") return true;
  if (name == "__name__") return type != "function";
  if (name.starts_with("__")) return false;
  if (owner.number())
    return !is_among(name,
                     " as_integer_ratio bit_count conjugate denominator from_bytes from_number fromhex hex imag "
                     "is_integer numerator real to_bytes ");
  if (owner.is_none() || type == "class" || type == "module") return name != "mro";
  // What kernels and hooks probe to tell arrays and tensors from constants.
  if (type == "array" || type == "enumeration") return false;
  return is_among(name, " data_ptr dtype shape value ") || (owner.type() && name == "element_ty");
}

}  // namespace

std::optional<Value> Interpreter::find_own_attribute(const Value& owner, std::string_view name) {
  std::optional<Value> found;
  if (const Library* library = as<Library>(owner)) found = library_member(*this, library->path, name);
  if (const Neighbor* neighbor = as<Neighbor>(owner)) found = modules.member(*neighbor, std::string(name));
  if (as<Record>(owner) && as<Record>(owner)->find(name)) found = (*as<Record>(owner))[name];
  if (name == "value" && (is_a(owner, "constexpr") || is_a(owner, "IntEnum"))) found = as<Boxed>(owner)->held[0];
  if (name == "__next__" && as<Iterator>(owner)) found = owner;  // The evaluator asks only whether there is one.
  if (name == "__name__" && as<Function>(owner) && !as<Function>(owner)->node.text.empty())
    found = Value::string(as<Function>(owner)->node.text);
  if (as<Decorated>(owner) && name == "fn") found = as<Decorated>(owner)->inner();
  if (as<Decorated>(owner) && name == "__name__") found = find_own_attribute(as<Decorated>(owner)->inner(), name);
  std::string type = type_name(owner);
  if (type == "torch.dtype" && name == "itemsize") found = attribute(as<Boxed>(owner)->held[0], name);
  if (!found) found = find_native(concat(type == "bool" || type == "IntEnum" ? "int" : type, ".", name), {owner});
  if (!found && !lacks(owner, name)) needs_python("the attribute '", name, "' of this ", type);
  return found ? known(*found) : found;
}

std::optional<Value> Interpreter::find_attribute(const Value& owner, std::string_view name) {
  if (is_a(owner, "dtype")) return find_attribute(unboxed(owner), name);
  bool is_symbolic = owner.tensor() || (owner.compound() && !owner.items());
  if (!is_symbolic && (!owner.type() || name == "value")) return find_own_attribute(owner, name);
  std::optional<Value> found = evaluator->find_attribute(owner, name);
  if (!found || !is_symbolic || (found->compound() && !found->items())) return found;
  // What Python learns of a kernel's values comes wrapped.
  return map_leaves(*found, [](const Value& leaf) { return leaf.number() ? make<Boxed>("constexpr", leaf) : leaf; });
}

Value Interpreter::attribute(const Value& owner, std::string_view name) {
  if (std::optional<Value> found = find_attribute(owner, name)) return *found;
  reject("this ", type_name(owner), " has no attribute '", name, "'");
}

}  // namespace tegula::standalone
