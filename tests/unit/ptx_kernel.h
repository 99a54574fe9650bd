#pragma once

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "ir/function.h"
#include "ir/verify.h"
#include "nvidia/ptx.h"
#include "nvidia/ptxas.h"

namespace tegula::nvidia {

/// Builds a function of the thread level op by op, without the builder's folding, for the tests of the PTX printer.
class TestKernel {
 public:
  using Scalar = ir::Scalar;
  using Opcode = ir::Opcode;
  using Value = ir::Value;
  using Values = ir::Values;
  using Types = std::vector<ir::Type>;

  TestKernel() {
    function.name = "kernel";
    function.level = ir::Level::Thread;
    function.warps = 4;
    memory = function.add_parameter({"memory"}, Scalar::Ptr);
  }

  Values op(Opcode code, Values operands = {}, const Types& results = {}, ir::Attributes attributes = {},
            std::string text = {}) {
    return function
        .append(block_, {.code = code, .operands = operands, .attributes = attributes, .text = text}, results)
        .results;
  }
  Value value(Opcode code, Values operands, Scalar type, ir::Attributes attributes = {}) {
    return op(code, operands, {type}, attributes)[0];
  }
  Values forward(Opcode code, const Values& operands, ir::Attributes attributes = {}) {
    return op(code, operands, types_of(operands), attributes);
  }
  Value constant(Scalar type, uint64_t bits) { return value(Opcode::Constant, {}, type, {{ir::Attr::Bits, bits}}); }
  Value truth() { return constant(Scalar::I1, 1); }

  /// A value that nothing is known about.
  Value input(Scalar type) {
    if (type == Scalar::I1) return value(Opcode::Trunc, {input(Scalar::I8)}, type);
    return value(Opcode::LoadGlobal, {memory, truth()}, type, next_slot());
  }
  Values inputs(Scalar type, int count) {
    Values values;
    for (int i = 0; i < count; ++i) values.push_back(input(type));
    return values;
  }
  void output(const Values& values) {
    for (Value result : values) {
      if (function.type(result).element == Scalar::I1) result = value(Opcode::ZExt, {result}, Scalar::I8);
      op(Opcode::StoreGlobal, {memory, truth(), result}, {}, next_slot());
    }
  }

  /// `fill(Values arguments)` returns what to yield.
  template <typename Fill>
  ir::BlockId region(const Types& arguments, const Fill& fill) {
    ir::BlockId inner = function.add_block(), outer = std::exchange(block_, inner);
    for (const ir::Type& type : arguments) function.add_argument(inner, type);
    op(Opcode::Yield, fill(Values(function.block(inner).arguments)));
    block_ = outer;
    return inner;
  }
  /// `for` or `while`. The region of a `for` also takes the index, and that of a `while` also yields the condition.
  template <typename Fill>
  Values loop(Opcode code, Value control, const Values& initial, const Fill& fill) {
    Values operands{control};
    operands.append(initial);
    ir::BlockId body = region(types_of(code == Opcode::For ? operands : initial), fill);
    return function.append(block_, {.code = code, .operands = operands, .regions = {body}}, types_of(initial)).results;
  }
  template <typename Then, typename Else>
  Values branch(Value condition, const Then& then, const Else& otherwise) {
    ir::BlockId first = region({}, [&](const Values&) { return then(); });
    ir::BlockId second = region({}, [&](const Values&) { return otherwise(); });
    Types types = types_of(function.terminator(first).operands);
    return function.append(block_, {.code = Opcode::If, .operands = {condition}, .regions = {first, second}}, types)
        .results;
  }

  std::string ptx(const PtxOptions& options = {}) {
    if (!std::exchange(is_finished_, true)) op(Opcode::Yield);
    ir::verify(function);
    return print_ptx(function, options);
  }

  ir::Function function;
  Value memory;
  /// Each input and output has 16 bytes of `memory`, in the order of their making.
  int slot_count = 0;

 private:
  ir::Attributes next_slot() { return {{ir::Attr::Offset, 16 * slot_count++}}; }
  Types types_of(const Values& values) const {
    Types types;
    for (Value item : values) types.push_back(function.type(item));
    return types;
  }

  ir::BlockId block_ = ir::Function::body();
  bool is_finished_ = false;
};

}  // namespace tegula::nvidia
