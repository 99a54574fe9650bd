#include <algorithm>

#include "frontend/typing/kernel_builder.h"

namespace tegula::frontend {
namespace {

using ir::Attr;
using ir::Combine;
using ir::Opcode;

DType in_memory(DType dtype) { return dtype.is_bool() ? int8 : dtype; }

ir::Attributes attributes_of(AccessOptions options) {
  return {{Attr::Cache, options.cache}, {Attr::Eviction, options.eviction}, {Attr::Volatile, options.is_volatile}};
}

ir::Attributes attributes_of(AtomicOptions options) {
  return {{Attr::Ordering, options.ordering}, {Attr::Scope, options.scope}};
}

Combine combiner_of(AtomicKind kind, DType dtype) {
  if (kind == AtomicKind::Exchange) return Combine::Exchange;
  if (dtype.is_pointer() || (dtype.is_float() && kind >= AtomicKind::And && kind <= AtomicKind::Xor))
    reject("this atomic needs integers, not ", dtype);
  switch (kind) {
    case AtomicKind::Add: return dtype.is_float() ? Combine::FAdd : Combine::Add;
    case AtomicKind::And: return Combine::And;
    case AtomicKind::Or: return Combine::Or;
    case AtomicKind::Xor: return Combine::Xor;
    case AtomicKind::Min: return dtype.is_float() ? Combine::FMin : dtype.is_signed() ? Combine::SMin : Combine::UMin;
    default: return dtype.is_float() ? Combine::FMax : dtype.is_signed() ? Combine::SMax : Combine::UMax;
  }
}

}  // namespace

DType KernelBuilder::pointee_of(Tensor pointer, bool writes) const {
  if (!pointer.dtype.is_pointer())
    reject("expected a pointer, not ", describe(pointer), "; pass an array to the kernel and add offsets to it");
  if (writes && pointer.dtype.is_const) reject("cannot store through a pointer that is declared tl.const");
  return pointer.dtype.pointee();
}

ir::Value KernelBuilder::mask_for(std::optional<Tensor> mask, const ir::Shape& to) {
  if (!mask) return ir.constant({ir::Scalar::I1, to}, 1);
  if (!mask->dtype.is_bool()) reject("a mask must be of type int1, not ", describe(*mask), "; compare it with 0");
  if (common_shape(shape(*mask), to) != to)
    reject("the mask ", describe(*mask), " is larger than the pointers, whose shape is ", frontend::describe(to),
           "; give the pointers an offset along every axis");
  return broadcast_to(*mask, to).value;
}

ir::Value KernelBuilder::stored_form(Tensor value, Tensor pointer) {
  DType element = pointer.dtype.pointee();
  if (common_shape(shape(value), shape(pointer)) != shape(pointer))
    reject("cannot store ", describe(value), " through ", describe(pointer),
           ": the value must broadcast to the pointers' shape");
  return broadcast_to(cast(cast(value, element), in_memory(element)), shape(pointer)).value;
}

Tensor KernelBuilder::load(Tensor pointer, std::optional<Tensor> mask, std::optional<Tensor> other,
                           AccessOptions options) {
  DType element = pointee_of(pointer, false);
  if (other && !mask) reject("'other' fills what a mask leaves out, so it needs a mask");
  if (mask) pointer = broadcast_to(pointer, common_shape(shape(pointer), shape(*mask)));
  if (other) pointer = broadcast_to(pointer, common_shape(shape(pointer), shape(*other)));
  ir::Value fill = other ? stored_form(*other, pointer) : zeros(shape(pointer), in_memory(element)).value;
  ir::Value loaded =
      ir.apply(Opcode::Load, {pointer.value, mask_for(mask, shape(pointer)), fill}, attributes_of(options));
  return cast({loaded, in_memory(element)}, element);
}

void KernelBuilder::store(Tensor pointer, Tensor value, std::optional<Tensor> mask, AccessOptions options) {
  pointee_of(pointer, true);
  ir::Value stored = stored_form(value, pointer);
  ir.emit(Opcode::Store, {pointer.value, mask_for(mask, shape(pointer)), stored}, attributes_of(options));
}

Tensor KernelBuilder::atomic(AtomicKind kind, Tensor pointer, Tensor value, std::optional<Tensor> mask,
                             AtomicOptions options) {
  DType element = pointee_of(pointer, true);
  if (element.bits() < (element.is_float() ? 16 : 32) && kind != AtomicKind::Exchange)
    reject("this atomic does not support ", element, "; it needs 32 or 64 bits, or a 16-bit float");
  ir::Value stored = stored_form(value, pointer);
  ir::Attributes attributes = attributes_of(options).set({Attr::Combine, combiner_of(kind, element)});
  ir::Value old = ir.apply(Opcode::Atomic, {pointer.value, mask_for(mask, shape(pointer)), stored}, attributes);
  return cast({old, in_memory(element)}, element);
}

Tensor KernelBuilder::atomic_load(Tensor pointer, std::optional<Tensor> mask, AtomicOptions options) {
  DType element = pointee_of(pointer, false);
  if (mask) pointer = broadcast_to(pointer, common_shape(shape(pointer), shape(*mask)));
  Tensor bits = zeros(shape(pointer), integer_dtype(in_memory(element).bits(), true));
  bits.value = ir.apply(Opcode::Atomic, {pointer.value, mask_for(mask, shape(pointer)), bits.value},
                        attributes_of(options).set({Attr::Combine, Combine::Or}));
  return cast(bitcast(bits, in_memory(element)), element);
}

Tensor KernelBuilder::compare_exchange(Tensor pointer, Tensor expected, Tensor value, AtomicOptions options) {
  DType element = pointee_of(pointer, true);
  if (element.bits() < 16) reject("tl.atomic_cas needs elements of 16, 32 or 64 bits, not ", element);
  ir::Values operands{pointer.value, mask_for({}, shape(pointer)), stored_form(value, pointer),
                      stored_form(expected, pointer)};
  return {ir.apply(Opcode::CompareExchange, operands, attributes_of(options)), element};
}

std::pair<Tensor, Tensor> KernelBuilder::addresses(const BlockView& view, unsigned checked) {
  std::optional<Tensor> offset;
  std::optional<Tensor> inside;
  auto accumulate = [&](std::optional<Tensor>& total, Operator op, Tensor term, int axis) {
    term.value = ir.broadcast(term.value, view.shape, {&axis, 1});
    total = total ? binary(op, *total, term) : term;
  };
  for (int axis = 0; axis < view.shape.size(); ++axis) {
    // An axis of under 2^31 elements is compared in 32 bits, unless the offset may lie farther out.
    bool is_narrow = view.extents[axis].dtype == int32 && promote_integers(view.offsets[axis].dtype, int32) == int32;
    DType dtype = is_narrow ? int32 : int64;
    Tensor position = cast(view.offsets[axis], dtype);
    if (rank(position) == 0) position = binary(Operator::Add, position, cast(arange(0, view.shape[axis]), dtype));
    accumulate(offset, Operator::Add, binary(Operator::Mul, cast(position, int64), view.strides[axis]), axis);
    if (!(checked >> axis & 1)) continue;
    Tensor above = binary(Operator::Ge, position, 0);
    accumulate(inside, Operator::And, binary(Operator::And, above, binary(Operator::Lt, position, view.extents[axis])),
               axis);
  }
  return {offset_pointer(view.base, *offset, false), {mask_for(inside, view.shape), int1}};
}

Tensor KernelBuilder::hint(Tensor input, Attr key, std::span<const int64_t> values) {
  if (values.size() != std::max(rank(input), 1))
    reject("a hint on ", describe(input), " needs one value for each axis, not ", values.size());
  if (input.dtype.is_float()) return input;
  ir::Shape promises;
  for (int64_t value : values) {
    if (value < 1) reject("a hint must be positive, not ", value);
    if (key == Attr::Divisibility || value > 1 << 30) value = std::min<int64_t>(value & -value, 1 << 30);
    promises.push_back(static_cast<int32_t>(value));
  }
  return {ir.apply(Opcode::Hint, {input.value}, ir::Attributes().set_list(key, promises)), input.dtype};
}

Tensor KernelBuilder::without_hints(Tensor input) const {
  while (const ir::Op* op = ir.function().definition(input.value, Opcode::Hint)) input.value = op->operands[0];
  return input;
}

}  // namespace tegula::frontend
