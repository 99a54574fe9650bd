#include "frontend/builtins/builtin.h"
#include "standalone/python/modules.h"
#include "standalone/python/natives.h"

namespace tegula::standalone {
namespace {

/// What kernels and hooks probe with `hasattr` to tell arrays and tensors from constants.
bool is_probe(std::string_view name) {
  return name == "value" || name == "dtype" || name == "shape" || name == "data_ptr" || name == "__name__";
}

std::optional<Value> dtype_attribute(const frontend::TensorType& type, std::string_view name) {
  using enum ir::Scalar;
  frontend::DType dtype = type.dtype;
  if (name == "name" && type.shape.empty()) return Value::string(concat(dtype));
  if (!dtype.is_float() || (name != "fp_mantissa_width" && name != "exponent_bias")) return std::nullopt;
  ir::Scalar format = dtype.base;
  int mantissa = format == F64 ? 52 : format == F32 ? 23 : format == F16 ? 10 : format == BF16 ? 7 : 2;
  mantissa += format == F8E4M3 || format == F8E4M3Fnuz;
  if (name == "fp_mantissa_width") return Value::integer(mantissa);
  int bias = (1 << (dtype.bits() - mantissa - 2)) - 1 + (format == F8E4M3Fnuz || format == F8E5M2Fnuz);
  return Value::integer(dtype == frontend::float8e4b15 ? 15 : bias);
}

}  // namespace

std::string type_name(const Value& value) {
  using Kind = frontend::Number::Kind;
  if (const Thing* thing = as<Thing>(value)) return thing->type_name();
  if (const frontend::Number* number = value.number())
    return number->kind == Kind::Bool ? "bool" : number->kind == Kind::Int ? "int" : "float";
  if (value.string()) return "str";
  if (value.type()) return "dtype";
  if (value.builtin()) return "function";
  if (value.tensor() || compound_of(value, frontend::Compound::Kind::BlockPointer)) return "tensor";
  if (compound_of(value, frontend::Compound::Kind::Descriptor)) return "tensor_descriptor";
  if (value.items()) return compound_of(value, frontend::Compound::Kind::List) ? "list" : "tuple";
  return value.is_none() ? "NoneType" : "object";
}

std::optional<Value> Interpreter::find_own_attribute(const Value& owner, std::string_view name) {
  if (const Library* library = as<Library>(owner)) return library_member(*this, library->path, name);
  if (const Neighbor* neighbor = as<Neighbor>(owner)) return modules.member(*neighbor, name);
  if (Record* record = as<Record>(owner))
    if (const Value* found = record->find(name)) return known(*found);
  if (const Decorated* kernel = as<Decorated>(owner)) {
    if (name == "fn") return kernel->inner();
    if (name == "__name__") return find_own_attribute(kernel->inner(), name);
  }
  if (as<Function>(owner) && name == "__name__") return Value::string(as<Function>(owner)->node.text);
  if (owner.type())
    if (std::optional<Value> found = dtype_attribute(*owner.type(), name)) return found;
  std::string type = type_name(owner);
  if (std::optional<Value> method = find_native(concat(type == "bool" ? "int" : type, ".", name), {owner}))
    return method;
  if (owner.is_none() || owner.number() || type == "class" || (is_probe(name) && type != "array") || name == "__name__")
    return std::nullopt;
  if (owner.type() && name == "element_ty") return std::nullopt;
  needs_python("the attribute '", name, "' of this ", type);
}

std::optional<Value> Interpreter::find_attribute(const Value& owner, std::string_view name) {
  // Constants are not wrapped, so unwrapping one does nothing.
  if (owner.object() || owner.number() || owner.string()) {
    std::optional<Value> found = find_own_attribute(owner, name);
    return !found && name == "value" ? owner : found;
  }
  std::optional<Value> found = evaluator->find_attribute(owner, name);
  return found ? std::optional(thawed(*found)) : std::nullopt;
}

Value Interpreter::attribute(const Value& owner, std::string_view name) {
  if (std::optional<Value> found = find_attribute(owner, name)) return *found;
  reject("this ", type_name(owner), " has no attribute '", name, "'");
}

}  // namespace tegula::standalone
