// `**` on tensors. The result has the type of a product of the operands.

#include "frontend/builtins/call.h"

namespace tegula::frontend {
namespace {

/// Each multiplication rounds, so beyond this `pow` is the more accurate.
constexpr int most_factors_of_a_float = 4;

/// Each bit of the exponent contributes a square of the square before. Constants end that early.
Tensor by_squaring(KernelBuilder& builder, Tensor square, Tensor bits) {
  auto is_zero = [&](Tensor x) { return builder.known_value(x) && !builder.known_value(x)->truth(); };
  std::optional<Tensor> product;
  Tensor one = builder.full(builder.shape(square), 1, square.dtype);
  for (int bit = 0; bit < bits.dtype.bits() && !is_zero(bits); ++bit) {
    if (is_zero(square)) return builder.where(builder.binary(Operator::Ne, bits, 0), square, product.value_or(one));
    if (Tensor is_set = builder.binary(Operator::And, bits, 1); !is_zero(is_set)) {
      Tensor factor = builder.where(is_set, square, one);
      product = product ? builder.binary(Operator::Mul, *product, factor) : factor;
    }
    square = builder.binary(Operator::Mul, square, square);
    bits = builder.binary(Operator::Shr, bits, 1);
  }
  return product.value_or(one);
}

}  // namespace

Tensor power(Evaluator& evaluator, const Operand& base, const Operand& exponent) {
  KernelBuilder& builder = evaluator.builder;
  DType dtype = builder.unify(base, exponent).first.dtype;
  if (dtype.is_pointer()) reject("'**' is not defined on pointers");
  auto as = [&](const Operand& x, DType to) {
    return x.is_constant() ? builder.full({}, x, to) : builder.cast(x.tensor, to);
  };
  std::optional<Number> known = exponent.is_constant() ? exponent.number : builder.known_value(exponent.tensor);

  if (dtype.is_float()) {
    DType working = dtype == float64 ? float64 : float32;
    for (int factors = 0; known && factors <= most_factors_of_a_float; ++factors)
      if (known->as_double() == factors)
        return builder.cast(by_squaring(builder, as(base, working), as(factors, int32)), dtype);
    return builder.cast(call_libdevice(evaluator, "pow", {as(base, working), as(exponent, working)}), dtype);
  }

  if (known && known->integer < 0) reject("a negative power of an integer is a fraction; make the base a float");
  if (dtype.is_bool()) dtype = int32;
  Tensor result = by_squaring(builder, as(base, dtype), as(exponent, dtype));
  if (known) return result;
  // A fraction is truncated, as by `//`.
  Tensor is_fraction = builder.binary(Operator::And, builder.binary(Operator::Lt, exponent, 0),
                                      builder.binary(Operator::Ne, builder.abs(as(base, dtype)), 1));
  return builder.where(is_fraction, 0, result);
}

}  // namespace tegula::frontend
