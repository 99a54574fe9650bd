#include "ir/function.h"

#include <utility>

#include "support/bits.h"
#include "support/error.h"

namespace tegula::ir {

Function::Function() { add_block(); }

const Op* Function::definition(Value value) const {
  OpId id = values_[value.index].op;
  return id ? &op(id) : nullptr;
}

const Op* Function::definition(Value value, Opcode code) const {
  const Op* found = definition(value);
  return found && found->code == code ? found : nullptr;
}

bool Function::encloses(BlockId outer, BlockId inner) const {
  while (inner != outer) {
    OpId owner = block(inner).owner;
    if (!owner) return false;
    inner = op(owner).block;
  }
  return true;
}

std::string Function::describe(Location location) const {
  if (location.line == 0 || location.file >= files.size()) return name;
  return concat(files[location.file], ":", location.line, ":", location.column);
}

Value Function::add_value(ValueInfo value) {
  values_.push_back(std::move(value));
  return {static_cast<uint32_t>(values_.size() - 1)};
}

Value Function::add_parameter(Parameter parameter, Type type) {
  parameters.push_back(std::move(parameter));
  return add_argument(body(), std::move(type));
}

BlockId Function::add_block() {
  blocks_.emplace_back();
  return {static_cast<uint32_t>(blocks_.size() - 1)};
}

Value Function::add_argument(BlockId id, Type type) {
  Values& arguments = block(id).arguments;
  arguments.push_back(add_value({std::move(type), {}, id, static_cast<uint32_t>(arguments.size())}));
  return arguments.back();
}

const Op& Function::append(BlockId id, Op op, std::span<const Type> result_types) {
  op.id = {static_cast<uint32_t>(ops_.size())};
  op.block = id;
  op.results.clear();
  for (const Type& type : result_types)
    op.results.push_back(add_value({type, op.id, id, static_cast<uint32_t>(op.results.size())}));
  for (BlockId region : op.regions) block(region).owner = op.id;
  block(id).ops.push_back(op.id);
  return ops_.emplace_back(std::move(op));
}

void Function::renumber(std::span<const Value> values) {
  for (size_t i = 0; i < values.size(); ++i) values_[values[i].index].position = static_cast<uint32_t>(i);
}

uint16_t Function::intern(const Layout& layout) {
  size_t index = 0;
  while (index < layouts.size() && layouts[index] != layout) ++index;
  if (index == layouts.size()) layouts.push_back(layout);
  TEGULA_ASSERT(index < UINT16_MAX);
  return static_cast<uint16_t>(index + 1);
}

std::optional<uint64_t> constant_bits(const Function& function, Value value) {
  const Op* op = function.definition(value);
  if (op && op->code == Opcode::Splat) op = function.definition(op->operands[0]);
  if (!op || op->code != Opcode::Constant) return std::nullopt;
  return op->get<uint64_t>(Attr::Bits);
}

std::optional<int64_t> constant_integer(const Function& function, Value value) {
  Scalar element = function.type(value).element;
  std::optional<uint64_t> bits = constant_bits(function, value);
  if (!bits || !is_integer(element)) return std::nullopt;
  return element == Scalar::I1 ? static_cast<int64_t>(*bits) : sign_extend(*bits, bit_width(element));
}

unsigned traits_of(const Function& function, const Op& op) {
  unsigned traits = info(op.code).traits;
  if (op.code == Opcode::InlineAsm && op.get(Attr::Impure)) return Reads | Writes | Effect;
  if (has_trait(op.code, Reads) && op.get(Attr::Volatile)) traits |= Effect;
  constexpr unsigned inherited = Reads | Writes | Effect | Convergent;
  for (BlockId region : op.regions)
    for (OpId inner : function.block(region).ops) traits |= traits_of(function, function.op(inner)) & inherited;
  return traits & inherited ? traits & ~unsigned{Pure} : traits;
}

std::vector<uint32_t> count_uses(const Function& function) {
  std::vector<uint32_t> uses(function.value_count());
  function.walk([&](const Op& op) {
    for (Value operand : op.operands) ++uses[operand.index];
  });
  return uses;
}

}  // namespace tegula::ir
