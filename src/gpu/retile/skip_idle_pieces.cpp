#include "gpu/retile/passes.h"

#include "gpu/retile/axis_forms.h"
#include "ir/rewriter.h"
#include "ir/search.h"

namespace tegula::gpu {
namespace {

using namespace ir;

class IdleSkipper : Rewriter {
 public:
  using Rewriter::Rewriter;

  Function skip() {
    const Values parameters = target.block(Function::body()).arguments;
    map(source.block(Function::body()).arguments, parameters);
    Value is_busy;
    for (const Op* write : writes_of(source)) {
      Value may_write = may_hold(write->operands[1]);
      if (!may_write) return source;
      is_busy = is_busy ? builder.apply(Opcode::Or, {is_busy, may_write}) : may_write;
    }
    // A promise about an argument counts only outside all branches.
    for (OpId id : source.block(Function::body()).ops)
      if (Value promise = source.op(id).code == Opcode::Assume ? uniform(source.op(id).operands[0]) : Value())
        builder.emit(Opcode::Assume, {promise});
    builder.branch(is_busy, [&] { return inline_block(Function::body(), parameters); }, [] { return Values(); });
    builder.emit(Opcode::Yield);
    remove_dead_code(target);
    return std::move(target);
  }

 private:
  // Each of these gives a scalar that is computed before all else, or nothing if it cannot.

  /// False only if the mask is for every element.
  Value may_hold(Value mask) {
    Value all;
    for (Value part : joined_by(source, Opcode::And, mask))
      if (Value test = may_hold_by_itself(part)) all = all ? builder.apply(Opcode::And, {all, test}) : test;
    return all;
  }

  Value may_hold_by_itself(Value mask) {
    const Op* op = source.definition(mask);
    if (op && (op->code == Opcode::Broadcast || op->code == Opcode::Reshape)) return may_hold(op->operands[0]);
    if (!op || op->code != Opcode::ICmp || op->get<Compare>(Attr::Compare) != Compare::Lt) return uniform(mask);
    Value first = start_of_range(op->operands[0]), bound = uniform(op->operands[1]);
    if (!first || !bound) return {};
    Value last = builder.apply_constant(Opcode::Add, first, source.type(mask).elements() - 1);
    Value wraps = builder.compare(Compare::Lt, last, first);
    return builder.apply(Opcode::Or, {builder.compare(Compare::Lt, first, bound), wraps});
  }

  /// Of a vector that counts up by one.
  Value start_of_range(Value vector) {
    const Op* op = source.definition(vector);
    if (!op) return {};
    if (op->code == Opcode::Iota) return builder.integer(source.type(vector).element, 0);
    if (op->code == Opcode::Hint || op->code == Opcode::Reshape) return start_of_range(op->operands[0]);
    if (op->code != Opcode::Add) return {};
    for (size_t side : {0, 1})
      if (Value offset = uniform(op->operands[side]))
        if (Value start = start_of_range(op->operands[1 - side])) return builder.add(start, offset);
    return {};
  }

  /// What all elements equal, by arithmetic on the ids and the arguments.
  Value uniform(Value value) {
    const Op* op = source.definition(value);
    if (!op) return source.block_of(value) == Function::body() ? mapped(value) : Value();
    if (op->code == Opcode::Splat) return uniform(op->operands[0]);
    if (std::optional<uint64_t> bits = constant_bits(source, value))
      return builder.constant(source.type(value).element, *bits);
    if (source.type(value).is_tile() || !op->regions.empty() || !(traits_of(source, *op) & Pure)) return {};
    if (mapped(value)) return mapped(value);
    for (Value operand : op->operands)
      if (source.type(operand).is_tile() || !map_uniform(operand)) return {};
    copy(*op);
    return mapped(value);
  }

  bool map_uniform(Value scalar) {
    map(scalar, uniform(scalar));
    return static_cast<bool>(mapped(scalar));
  }
};

}  // namespace

Function skip_idle_pieces(const Function& function) { return IdleSkipper(function).skip(); }

}  // namespace tegula::gpu
