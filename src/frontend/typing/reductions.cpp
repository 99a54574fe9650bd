#include <algorithm>

#include "frontend/typing/kernel_builder.h"

namespace tegula::frontend {
namespace {

using ir::Attr;
using ir::Opcode;
using ir::Shape;

DType product_dtype(DType operand, std::optional<DType> wanted) {
  if (operand.is_integer()) return int32;
  if (operand == float64) return float64;
  if (wanted == bfloat16) reject("tl.dot cannot sum in bf16; use out_dtype=tl.float32 and convert the result");
  return (operand == float16 || operand.is_float8()) && wanted == float16 ? float16 : float32;
}

/// Threads run a combiner each on its own, so it can share no tile, and no barrier can order its accesses.
void check_combiner(const ir::Function& function, ir::BlockId combiner) {
  function.walk(combiner, [&](const ir::Op& op) {
    if (std::ranges::any_of(op.operands, [&](ir::Value operand) { return function.type(operand).is_tile(); }))
      reject("a combining function works on scalars only; pass a tile as a further input");
    if (info(op.code).rule == ir::TypeRule::Memory)
      reject("a combining function cannot access memory; load the values beforehand");
  });
}

}  // namespace

Tensor KernelBuilder::dot(Tensor lhs, Tensor rhs, std::optional<Tensor> addend, const DotOptions& options) {
  auto both = [&] { return concat(describe(lhs), " and ", describe(rhs)); };
  if (lhs.dtype.is_float8() && rhs.dtype.is_float8() && (lhs.dtype == float8e4b15 || rhs.dtype == float8e4b15))
    return dot(cast(lhs, float16), cast(rhs, float16), addend, options);
  DType a = lhs.dtype;
  DType b = rhs.dtype;
  bool bytes = a.bits() == 8 && b.bits() == 8 && a.is_float() == b.is_float();
  if (a != b && !bytes) reject("tl.dot needs operands of one type, not ", both(), "; convert one with .to()");
  if (!a.is_float() && !bytes) reject("tl.dot multiplies floats or 8-bit integers, not ", both());

  int axes = rank(lhs);
  if (axes < 2 || axes != rank(rhs)) reject("tl.dot needs two matrices, or two equal batches of them, not ", both());
  Shape result = shape(lhs);
  result.back() = shape(rhs).back();
  Shape expected = result;
  expected[axes - 2] = shape(lhs).back();
  if (expected != shape(rhs))
    reject("tl.dot cannot multiply ", both(),
           ": the shapes must be [..., M, K] and [..., K, N]; tl.trans swaps two axes");

  DType dtype = product_dtype(a, options.result || !addend ? options.result : addend->dtype);
  if (!addend) addend = zeros(result, dtype);
  if (addend->dtype != dtype || shape(*addend) != result)
    reject("the product of ", both(), " is ", dtype, frontend::describe(result), ", but acc is ", describe(*addend));

  auto batched = [&](Tensor x) {
    if (axes <= 3) return x.value;
    int32_t rows = shape(x)[axes - 2];
    int32_t columns = shape(x).back();
    return reshape(x, {static_cast<int32_t>(ir::element_count(shape(x)) / rows / columns), rows, columns}).value;
  };
  ir::Attributes attributes{{Attr::Precision, a == float32 ? options.precision : ir::Precision::Ieee},
                            {Attr::LhsUnsigned, a.is_unsigned()},
                            {Attr::RhsUnsigned, b.is_unsigned()},
                            {Attr::ImpreciseSums, a.is_float8() ? options.imprecise_sums : 0}};
  return reshape({ir.apply(Opcode::Dot, {batched(lhs), batched(rhs), batched(*addend)}, attributes), dtype}, result);
}

Tensors KernelBuilder::combine_along(Opcode code, Tensors inputs, ir::Attributes attributes, const Combiner& combine) {
  size_t count = inputs.size();
  ir::Op op{.code = code, .attributes = std::move(attributes)};
  Shape result = shape(inputs[0]);
  if (code == Opcode::Reduce) result.erase_at(op.get(Attr::Axis));
  std::vector<ir::Type> argument_types;
  std::vector<ir::Type> result_types;
  for (size_t i = 0; i < 2 * count; ++i) argument_types.emplace_back(inputs[i % count].dtype.scalar());
  for (Tensor input : inputs) {
    op.operands.push_back(input.value);
    result_types.emplace_back(input.dtype.scalar(), result);
  }

  ir::Location location = ir.location;
  op.regions.push_back(ir.region(argument_types, [&](const ir::Values& arguments) {
    Tensors left;
    Tensors right;
    for (size_t i = 0; i < 2 * count; ++i)
      (i < count ? left : right).push_back({arguments[i], inputs[i % count].dtype});
    Tensors combined = combine(left, right);
    if (combined.size() != count)
      reject("the combining function must return ", count, " values, one for each input, not ", combined.size());
    ir::Values yielded;
    for (size_t i = 0; i < count; ++i) {
      if (rank(combined[i]) != 0) reject("the combining function must return scalars, not ", describe(combined[i]));
      yielded.push_back(cast(combined[i], inputs[i].dtype).value);
    }
    return yielded;
  }));
  check_combiner(ir.function(), op.regions[0]);
  ir.location = location;
  ir::Values results = ir.create(std::move(op), result_types);
  for (size_t i = 0; i < count; ++i) inputs[i].value = results[i];
  return inputs;
}

Tensors KernelBuilder::reduce(Tensors inputs, std::optional<int64_t> along, bool keep_dims, const Combiner& combine,
                              bool is_exact) {
  if (inputs.empty()) reject("a reduction needs at least one input");
  broadcast_together(inputs);
  int axes = rank(inputs[0]);
  if (!along && axes == 0) return inputs;
  if (!along)
    for (Tensor& input : inputs) input = reshape(input, {static_cast<int32_t>(ir::element_count(shape(input)))});
  int axis = along ? checked_axis(*along, axes) : 0;
  Tensors results = combine_along(Opcode::Reduce, inputs, {{Attr::Axis, axis}, {Attr::Exact, is_exact}}, combine);
  if (keep_dims)
    for (Tensor& result : results) result = along ? expand_dims(result, axis) : broadcast_to(result, Shape(axes, 1));
  return results;
}

Tensors KernelBuilder::scan(Tensors inputs, int64_t axis, bool reverse, const Combiner& combine) {
  if (inputs.empty()) reject("a scan needs at least one input");
  broadcast_together(inputs);
  ir::Attributes attributes{{Attr::Axis, checked_axis(axis, rank(inputs[0]))}, {Attr::Reverse, reverse}};
  return combine_along(Opcode::Scan, inputs, attributes, combine);
}

Tensor KernelBuilder::histogram(Tensor input, int64_t bins, std::optional<Tensor> mask) {
  if (rank(input) != 1 || !input.dtype.is_integer())
    reject("tl.histogram needs a one-dimensional tile of integers, not ", describe(input));
  ir::Type type(ir::Scalar::I32, checked_shape({&bins, 1}));
  if (input.dtype.bits() == 64) input = extremum(false, bitcast(input, uint64), full({}, bins, uint64), false);
  return {ir.create(Opcode::Histogram, {cast(input, int32).value, mask_for(mask, shape(input))}, type), int32};
}

}  // namespace tegula::frontend
