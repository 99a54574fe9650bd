#include "interpreter/host_ops.h"

#include <bit>
#include <cstdio>
#include <string>

#include "ir/evaluate.h"
#include "support/bits.h"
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

template <typename Argument>
std::string formatted(const std::string& format, Argument argument) {
  int size = std::snprintf(nullptr, 0, format.c_str(), argument);
  std::string text(size > 0 ? size : 0, '\0');
  std::snprintf(text.data(), text.size() + 1, format.c_str(), argument);
  return text;
}

/// One value, by a conversion such as `%08llx`. The value's type stands in for the length that the conversion gives.
std::string convert(std::string_view conversion, Scalar type, uint64_t bits) {
  std::string flags(conversion.substr(0, conversion.find_first_not_of("%-+ #.0123456789")));
  char kind = conversion.back();
  auto is_one_of = [&](std::string_view kinds) { return kinds.find(kind) != std::string_view::npos; };
  if (type == Scalar::F64) return formatted(flags + (is_one_of("aAeEfFgG") ? kind : 'f'), std::bit_cast<double>(bits));
  if (kind == 'p') return formatted("0x%llx", bits);
  if (is_one_of("ouxX")) return formatted(flags + "ll" + kind, bits);
  return formatted(flags + "lld", sign_extend(bits, bit_width(type)));
}

}  // namespace

uint64_t update_memory(const ir::Op& op, Scalar type, uint64_t address, uint64_t value, uint64_t expected) {
  constexpr Opcode combiners[] = {Opcode::Add,  Opcode::FAdd, Opcode::And,  Opcode::Or,   Opcode::Xor, Opcode::SMin,
                                  Opcode::SMax, Opcode::UMin, Opcode::UMax, Opcode::FMin, Opcode::FMax};
  uint64_t old = read_scalar(host_pointer(address), byte_width(type));
  uint64_t updated = value;
  auto combine = op.get<ir::Combine>(ir::Attr::Combine);
  if (op.code == Opcode::CompareExchange) {
    if (old != expected) return old;
  } else if (combine != ir::Combine::Exchange) {
    const uint64_t* operands[] = {&old, &value};
    ir::evaluate({.code = combiners[static_cast<int>(combine)]}, type, type, operands, &updated, 1);
  }
  write_scalar(host_pointer(address), byte_width(type), updated);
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

void print_element(std::string_view format, std::span<const Scalar> types, std::span<const uint64_t> values) {
  std::string out;
  size_t next = 0;
  while (!format.empty()) {
    size_t last = format[0] == '%' ? format.find_first_not_of("-+ #.0123456789hlzj", 1) : std::string_view::npos;
    if (last == std::string_view::npos || format[last] == '%' || next == values.size()) {
      out += format[0];
      format.remove_prefix(format.starts_with("%%") ? 2 : 1);
    } else {
      out += convert(format.substr(0, last + 1), types[next], values[next]);
      format.remove_prefix(last + 1);
      ++next;
    }
  }
  std::fputs(out.c_str(), stdout);
  std::fflush(stdout);
}

}  // namespace tegula::interpreter
