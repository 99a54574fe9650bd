#include <charconv>

#include "nvidia/instructions.h"
#include "nvidia/libdevice.h"
#include "passes/ptx/syntax.h"
#include "support/error.h"

namespace tegula::nvidia {
namespace {

using ir::Scalar;

template <typename... Parts>
[[noreturn]] void refuse(const Instruction& instruction, const Parts&... parts) {
  fail(ErrorKind::Kernel, instruction.function.describe(instruction.op.location), ": ", parts...);
}

bool starts_with_digit(std::string_view text) { return !text.empty() && text[0] >= '0' && text[0] <= '9'; }

size_t take_number(std::string_view& text) {
  size_t number = SIZE_MAX;
  text.remove_prefix(std::from_chars(text.data(), text.data() + text.size(), number).ptr - text.data());
  return number;
}

/// LLVM's syntax: `$N` and `${N}` name an operand, `$$` is a dollar, and `${:uid}` differs between copies of the code.
void write_substituted(Writer& out, const Instruction& instruction, std::string_view code,
                       std::span<const Operand> operands) {
  std::string text, unique;
  for (size_t dollar = 0; (dollar = code.find('$')) != std::string_view::npos;) {
    text += code.substr(0, dollar);
    code.remove_prefix(dollar + 1);
    if (constexpr std::string_view uid = "{:uid}"; code.starts_with(uid)) {
      if (unique.empty()) unique = out.fresh_label().substr(2);
      text += unique;
      code.remove_prefix(uid.size());
      continue;
    }
    bool is_braced = code.starts_with('{') && code.find('}') != std::string_view::npos;
    if (!starts_with_digit(code.substr(is_braced))) {
      text += '$';
      code.remove_prefix(code.starts_with('$'));
      continue;
    }
    code.remove_prefix(is_braced);
    size_t index = take_number(code);
    if (is_braced) code.remove_prefix(code.find('}') + 1);
    if (index >= operands.size())
      refuse(instruction, "the assembly names $", index, ", but has only ", operands.size(), " operands");
    append_text(text, operands[index]);
  }
  out.verbatim(text += code);
}

Scalar register_type(const Instruction& instruction, std::string_view constraint) {
  switch (constraint[0]) {
    case 'b': return Scalar::I1;
    case 'c':
    case 'h': return Scalar::I16;
    case 'r':
    case 'f': return Scalar::I32;
    case 'l':
    case 'd': return Scalar::I64;
    default: refuse(instruction, "unknown assembly constraint '", constraint, "'; PTX has b, c, h, r, f, l, d and n");
  }
}

}  // namespace

Operands inline_assembly(Writer& out, const Instruction& instruction) {
  std::string_view text = instruction.op.text;
  size_t newline = text.find('\n');
  TEGULA_ASSERT(newline != std::string_view::npos);
  std::vector<std::string_view> constraints = passes::ptx::split_constraints(text.substr(0, newline));
  size_t result_count = instruction.op.results.size();
  if (constraints.size() != result_count + instruction.in.size())
    refuse(instruction, "the assembly has ", constraints.size(), " constraints for ", result_count, " result and ",
           instruction.in.size(), " operand registers");

  Operands operands;
  for (size_t i = 0; i < result_count; ++i) operands.push_back(out.fresh(register_type(instruction, constraints[i])));
  for (Operand input : instruction.in) {
    std::string_view constraint = constraints[operands.size()];
    if (starts_with_digit(constraint)) {
      size_t shared_with = take_number(constraint);
      if (shared_with >= result_count) refuse(instruction, "the constraint '", shared_with, "' names no result");
      operands.push_back(operands[shared_with]);
      out.move(operands.back(), resize_integer(out, input.as_integer(), operands.back().type));
    } else if (constraint[0] == 'n' || constraint[0] == 'i') {
      if (!input.is_constant) refuse(instruction, "the constraint '", constraint, "' needs a constant");
      operands.push_back(input);
    } else {
      operands.push_back(
          out.in_register(resize_integer(out, input.as_integer(), register_type(instruction, constraint))));
    }
  }
  write_substituted(out, instruction, text.substr(newline + 1), operands);

  Operands results;
  for (size_t i = 0; i < result_count; ++i)
    results.push_back(
        resize_integer(out, operands[i], ir::integer_of_width(ir::bit_width(instruction.result_type(i)))));
  return results;
}

Operands library_call(Writer& out, const Instruction& call) {
  std::string_view text = call.op.text;
  std::string_view name = text.substr(0, text.find(' '));
  const LibraryFunction& callee = library_function(name, text.substr(std::min(name.size() + 1, text.size())));

  Operands results = call.fresh_results(out), operands = results;
  for (Operand input : call.in) operands.push_back(out.in_register(input));
  std::vector<int> widths;
  for (Operand operand : operands) widths.push_back(operand.width());
  if (widths != callee.widths)
    refuse(call, "the result and parameters of ", name, " have ", join(callee.widths, ", "),
           " bits, but this call's have ", join(widths, ", "));
  out.declare(callee.declarations);
  write_substituted(out, call, callee.code, operands);
  return results;
}

}  // namespace tegula::nvidia
