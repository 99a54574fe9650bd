// Small integers become 16-bit floats without the slow conversion unit. Laid under the exponent of a power of two whose
// last place is 1, an integer is added to that power; one exact subtraction then leaves the integer.

#include <algorithm>
#include <bit>

#include "gpu/lower/lowering.h"
#include "ir/float_formats.h"

namespace tegula::gpu::lower {
namespace {

using namespace ir;

/// Integers that fit `bits` bits. Adding `bias` makes them natural.
struct Field {
  int bits = 0;
  int64_t bias = 0;
};

int fraction_bits(Scalar type) { return type == Scalar::F32 ? 23 : type == Scalar::F16 ? 10 : 7; }

Field field_of(Interval range, Scalar type, bool is_signed) {
  if (range.least >= 0) return {std::bit_width(static_cast<uint64_t>(range.most))};
  if (!is_signed) return {bit_width(type)};
  int magnitude = std::bit_width(static_cast<uint64_t>(std::max(range.most, ~range.least)));
  return {magnitude + 1, int64_t{1} << std::min(magnitude, 62)};
}

/// The field's low bits under the exponent, in each of the floats that share a word.
Values convert_word(Lowering& lowering, Value word, Field field, Scalar type) {
  Builder& builder = lowering.builder;
  auto offset = static_cast<double>((int64_t{1} << fraction_bits(type)) + field.bias);
  int64_t in_each = type == Scalar::F32 ? 1 : 0x10001;
  word = builder.apply_constant(Opcode::And, word, ((int64_t{1} << field.bits) - 1) * in_each);
  word = builder.apply_constant(Opcode::Xor, word, static_cast<int64_t>(encode_float(type, offset)) * in_each);
  Values numbers = lowering.unpack({&word, 1}, type);
  for (Value& number : numbers) number = builder.apply(Opcode::FSub, {number, builder.floating(type, offset)});
  return numbers;
}

/// A value with the same low bits: the mask that cut the field out is applied again, to two at once.
Value before_mask(const Function& function, Value number, Field field) {
  const Op* mask = function.definition(number, Opcode::And);
  bool is_field = mask && constant_bits(function, mask->operands[1]) == (uint64_t{1} << field.bits) - 1;
  return is_field ? mask->operands[0] : number;
}

}  // namespace

bool lower_small_integers(Lowering& lowering, const Op& op) {
  Builder& builder = lowering.builder;
  Scalar from = lowering.source.type(op.operands[0]).element;
  Scalar to = lowering.source.type(op.result()).element;
  const Registers& integers = lowering.registers(op.operands[0]);
  if (bit_width(to) != 16 || from == Scalar::I1 || integers.size() < 2) return false;
  Field field = field_of(lowering.facts.of(op.operands[0]).range, from, op.code == Opcode::SToF);
  // One bit more than the fraction holds is still exact in the result, and goes through float32.
  if (field.bits > fraction_bits(to) + 1) return false;

  auto low_bits = [&](size_t r, Scalar type) {
    return builder.resize(before_mask(lowering.target, integers[r], field), type, false);
  };
  Registers results;
  while (results.size() < integers.size()) {
    size_t r = results.size();
    if (field.bits > fraction_bits(to)) {
      Value wide = convert_word(lowering, low_bits(r, Scalar::I32), field, Scalar::F32)[0];
      results.push_back(builder.cast(Opcode::FCast, wide, to));
    } else {
      Value pair = lowering.pack(Values{low_bits(r, Scalar::I16), low_bits(r + 1, Scalar::I16)})[0];
      for (Value half : convert_word(lowering, pair, field, to)) results.push_back(half);
    }
  }
  lowering.define(op.result(), std::move(results));
  return true;
}

}  // namespace tegula::gpu::lower
