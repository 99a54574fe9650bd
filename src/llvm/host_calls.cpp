#include "llvm/host_calls.h"

#include <algorithm>

#include "interpreter/host_ops.h"
#include "llvm/vector_memory.h"
#include "support/text.h"

namespace tegula::llvm {
namespace {

using ir::Opcode;

/// What recent versions of the GNU C library have in vector form, under libdevice's names for f64.
constexpr std::string_view vector_functions[] = {
    "acos",  "acosh", "asin",  "asinh", "atan", "atan2", "atanh", "cbrt", "cos", "cosh", "erf",  "erfc", "exp",
    "exp10", "exp2",  "expm1", "hypot", "log",  "log10", "log1p", "log2", "pow", "sin",  "sinh", "tan",  "tanh"};

/// The name that the vector function ABI gives it.
std::string vector_symbol(const Target& target, std::string_view name, int lanes, size_t operands) {
  constexpr const char* letters[] = {"b", "d", "e", "n"};
  return concat(vector_prefix, letters[static_cast<int>(target.instruction_set)], "N", lanes,
                std::string(operands, 'v'), "_", name);
}

/// Calls a function that takes vectors of exactly `width` lanes.
Reg call_by_vector(const std::string& symbol, int width, int lanes, const Regs& arguments) {
  auto part = [&](int first, int count) {
    Regs parts;
    for (Reg argument : arguments) {
      Reg all = argument.splat(lanes);
      parts.push_back(shuffle(all, all, count, [&](int i) { return (first + i) % lanes; }));
    }
    return parts;
  };
  Reg low = lanes <= width ? arguments[0].emitter->call(symbol, arguments[0].lane(), part(0, width))
                           : call_by_vector(symbol, width, lanes / 2, part(0, lanes / 2));
  Reg high = lanes <= width ? low : call_by_vector(symbol, width, lanes / 2, part(lanes / 2, lanes / 2));
  return shuffle(low, high, lanes, [](int i) { return i; });
}

}  // namespace

bool has_vector_form(std::string_view name, Lane result) {
  if (result.kind != Lane::Float || (result.bits == 32 && !name.ends_with('f'))) return false;
  return std::ranges::count(vector_functions, name.substr(0, name.size() - (result.bits == 32))) != 0;
}

Reg call_by_lane(const std::string& symbol, Lane result, const Regs& arguments) {
  return map_lanes(arguments, [&](const Regs& scalars) { return scalars[0].emitter->call(symbol, result, scalars); });
}

Reg call_math(const ir::Function& function, const ir::Op& call, const Regs& arguments) {
  Emitter& emitter = *arguments[0].emitter;
  std::string_view name = interpreter::called_function(function, call).name;
  Lane lane = lane_of(function.type(call.result()).element);
  auto by_lane = [&] { return Regs{call_by_lane(concat("__nv_", name), lane, arguments)}; };
  int lanes = std::ranges::max(arguments, {}, &Reg::lanes).lanes(), width = emitter.target().lanes * 32 / lane.bits;
  if (lanes == 1 || !has_vector_form(name, lane)) return by_lane()[0];
  std::string symbol = vector_symbol(emitter.target(), name, width, arguments.size());
  auto by_vector = [&] { return Regs{call_by_vector(symbol, width, lanes, arguments)}; };
  return emitter.branch(emitter.host_has(symbol), by_vector, by_lane)[0];
}

Reg call_rounded(Opcode code, ir::Rounding rounding, const Regs& operands) {
  Emitter& emitter = *operands[0].emitter;
  constexpr Opcode codes[] = {Opcode::FAdd, Opcode::FSub, Opcode::FMul, Opcode::FDiv, Opcode::Fma};
  Regs arguments{emitter.constant(int_lane(32), std::ranges::find(codes, code) - codes),
                 emitter.constant(int_lane(32), static_cast<uint64_t>(rounding))};
  arguments.append(operands);
  arguments.resize(5, operands[0].like(0));
  return call_by_lane(rounded_symbol, float_lane(64), arguments);
}

void call_print(Emitter& emitter, const ir::Function& function, const ir::Op& print, const Regs& values) {
  auto count = static_cast<int>(values.size());
  Reg types = emitter.stack_slot(count), words = emitter.stack_slot(8 * count);
  for (int i = 0; i < count; ++i) {
    ir::Scalar type = function.type(print.operands[i + 1]).element;
    emitter.store(types.advanced(emitter.index(i)), emitter.constant(int_lane(8), static_cast<uint64_t>(type)));
    emitter.store(words.advanced(emitter.index(i) * 8), values[i].bitcast(int_lane(bit_width(type))).to_int(64, false));
  }
  emitter.call(print_symbol, int_lane(32), {emitter.text(print.text), types, words, emitter.index(count)});
}

}  // namespace tegula::llvm
