#include "ir/fold_rules.h"
#include "support/bits.h"

namespace tegula::ir {
namespace {

Value pack_constants(Builder& builder, const Values& parts, const Type& word) {
  int width = bit_width(builder.type(parts[0]).element);
  uint64_t bits = 0;
  for (size_t i = 0; i < parts.size(); ++i) {
    std::optional<uint64_t> part = constant_bits(builder.function(), parts[i]);
    if (!part) return {};
    bits |= *part << (i * width);
  }
  return builder.constant(word, bits);
}

/// The operands of the ops that made `parts`, if each is a `code` from one type, rounding to nearest. Else none.
Values before_cast(const Function& function, const Values& parts, Opcode code) {
  Values origins;
  for (Value part : parts) {
    const Op* cast = function.definition(part, code);
    if (!cast || cast->get<Rounding>(Attr::Rounding) != Rounding::NearestEven) return {};
    origins.push_back(cast->operands[0]);
    if (function.type(origins.back()) != function.type(origins[0])) return {};
  }
  return origins;
}

Value pack_narrowed(Builder& builder, const Values& parts, const Type& word) {
  Scalar narrow = builder.type(parts[0]).element;
  bool is_byte = narrow == Scalar::F8E4M3 || narrow == Scalar::F8E5M2;
  if (!is_byte && narrow != Scalar::F16 && narrow != Scalar::BF16) return {};
  Values wide = before_cast(builder.function(), parts, Opcode::FCast);
  if (wide.empty() || builder.type(wide[0]).element != Scalar::F32) return {};
  auto pair = [&](size_t first) {
    return builder.create(Opcode::PackCast, {wide[first], wide[first + 1]}, is_byte ? Scalar::I16 : Scalar::I32,
                          {{Attr::LhsType, narrow}});
  };
  return parts.size() == 2 ? pair(0) : builder.create(Opcode::Pack, {pair(0), pair(2)}, word);
}

}  // namespace

Value fold_pack(Builder& builder, const Op& op, const Type& result) {
  const Function& function = builder.function();
  const Op* unpack = function.definition(op.operands[0], Opcode::Unpack);
  if (unpack && unpack->results == op.operands) return unpack->operands[0];
  if (Value constant = pack_constants(builder, op.operands, result)) return constant;
  if (Values origins = before_cast(function, op.operands, Opcode::Bitcast); !origins.empty())
    return builder.create(Opcode::Pack, origins, result);
  return pack_narrowed(builder, op.operands, result);
}

Values fold_unpack(Builder& builder, const Op& op, std::span<const Type> result_types) {
  const Function& function = builder.function();
  Scalar element = result_types[0].element;
  Values parts;
  if (std::optional<uint64_t> bits = constant_bits(function, op.operands[0])) {
    for (size_t i = 0; i < result_types.size(); ++i)
      parts.push_back(builder.constant(element, *bits >> (i * bit_width(element))));
  } else if (const Op* pack = function.definition(op.operands[0], Opcode::Pack);
             pack && pack->operands.size() == result_types.size()) {
    for (Value part : pack->operands) parts.push_back(builder.cast(Opcode::Bitcast, part, element));
  }
  return parts;
}

}  // namespace tegula::ir
