#pragma once

#include "analysis/polynomial.h"
#include "ir/builder.h"

namespace tegula::gpu {

/// Builds a polynomial of scalars, modulo 2 to the type's width. `value_of` gives what stands for a factor.
template <typename ValueOf>
ir::Value compute(ir::Builder& builder, const analysis::Polynomial& polynomial, ir::Scalar type,
                  const ValueOf& value_of) {
  struct Algebra {
    ir::Builder& builder;
    ir::Scalar type;
    const ValueOf& value_of;
    ir::Value constant(int64_t number) { return builder.integer(type, number); }
    ir::Value factor(analysis::Factor factor) { return builder.resize(value_of(factor.value), type); }
    ir::Value add(ir::Value a, ir::Value b) { return builder.add(b, a); }
    ir::Value mul(ir::Value a, ir::Value b) { return builder.mul(a, b); }
  } algebra{builder, type, value_of};
  return polynomial.evaluate(algebra);
}

}  // namespace tegula::gpu
