#pragma once

#include <string>
#include <string_view>

#include "ir/text.h"
#include "ir/verify.h"
#include "support/text.h"

namespace tegula::testing {

/// A verified function with these ops. Its parameters are the pointers %p and %q, which 16 divides, the i32 %x and %y,
/// the i32 %n, which 16 divides, and the f32 %f and %g.
inline ir::Function function_of(std::string_view ops, std::string_view level = "tile") {
  ir::Function function = ir::parse(concat(level, R"( function "test")", level == "tile" ? "" : " warps=1", R"( {
    parameter %p: ptr "p" divisibility=16
    parameter %q: ptr "q" divisibility=16
    parameter %x: i32 "x"
    parameter %y: i32 "y"
    parameter %n: i32 "n" divisibility=16
    parameter %f: f32 "f"
    parameter %g: f32 "g"
    %true: i1 = constant true
    )",
                                           ops, "\nyield\n}\n"));
  ir::verify(function);
  return function;
}

/// The last op of a kind.
inline const ir::Op* last_op(const ir::Function& function, ir::Opcode code) {
  const ir::Op* found = nullptr;
  function.walk([&](const ir::Op& op) { found = op.code == code ? &op : found; });
  return found;
}

/// A value as nested calls, such as `add(x, mul(y, 4))`; a region's argument is `$` and its place.
inline std::string expression(const ir::Function& function, ir::Value value) {
  const ir::Op* op = function.definition(value);
  size_t place = function.position(value);
  if (!op)
    return function.block_of(value) == ir::Function::body() ? function.parameters[place].name : concat("$", place);
  if (op->code == ir::Opcode::Constant)
    return concat(constant_integer(function, value).value_or(op->get(ir::Attr::Bits)));
  std::string text(info(op->code).text);
  for (size_t i = 0; i < op->operands.size(); ++i)
    text += concat(i ? ", " : "(", expression(function, op->operands[i]));
  return op->operands.empty() ? text : text + ")";
}

}  // namespace tegula::testing
