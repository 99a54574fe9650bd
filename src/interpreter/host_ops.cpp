#include "interpreter/host_ops.h"

#include <string>

#include "analysis/combining.h"
#include "interpreter/printing.h"
#include "ir/evaluate.h"
#include "support/error.h"

namespace tegula::interpreter {
namespace {

using ir::Opcode;
using ir::Scalar;

char signature_letter(Scalar scalar) {
  switch (scalar) {
    case Scalar::F32: return 'f';
    case Scalar::F64: return 'd';
    case Scalar::I32: return 'i';
    case Scalar::I64: return 'l';
    default: return '?';
  }
}

}  // namespace

uint64_t combined(ir::Combine how, Scalar type, uint64_t old, uint64_t value) {
  if (how == ir::Combine::Exchange) return value;
  const uint64_t* operands[] = {&old, &value};
  uint64_t result = 0;
  ir::evaluate({.code = analysis::opcode_of(how)}, type, type, operands, &result, 1);
  return result;
}

uint64_t update_memory(const ir::Op& op, Scalar type, uint64_t address, uint64_t value, uint64_t expected) {
  uint64_t old = read_scalar(host_pointer(address), byte_width(type));
  if (op.code != Opcode::CompareExchange)
    value = combined(op.get<ir::Combine>(ir::Attr::Combine), type, old, value);
  else if (old != expected)
    return old;
  write_scalar(host_pointer(address), byte_width(type), value);
  return old;
}

const MathFunction& called_function(const ir::Function& function, const ir::Op& call) {
  std::string_view name = std::string_view(call.text).substr(0, call.text.find(' '));
  std::string signature;
  for (const ir::Values* values : {&call.results, &call.operands})
    for (ir::Value value : *values) signature += signature_letter(function.type(value).element);
  const MathFunction* found = find_math_function(name);
  if (!found || found->signature != signature || call.results.size() != 1) {
    fail(ErrorKind::Unsupported, function.describe(call.location), ": the host has no function ", name,
         found ? " of these types" : "", "; run this kernel on a GPU");
  }
  return *found;
}

void print_element(const ir::Function& function, const ir::Op& print, std::span<const uint64_t> values) {
  SmallVector<Scalar> types;
  for (ir::Value value : print.operands.from(1)) types.push_back(function.type(value).element);
  print_element(print.text, types, values);
}

}  // namespace tegula::interpreter
