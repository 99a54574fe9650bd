#include "cpu/library.h"

#include <dlfcn.h>

#include <cfenv>
#include <cmath>

#include "cpu/vector_memory.h"
#include "interpreter/host_ops.h"
#include "support/math_library.h"
#include "support/text.h"

namespace tegula::cpu {
namespace {

using ir::Opcode;

constexpr const char* rounded_symbol = "tegula_rounded";
constexpr const char* print_symbol = "tegula_print";

double rounded(int32_t code, int32_t rounding, double first, double second, double third) {
#pragma STDC FENV_ACCESS ON
  constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  int before = std::fegetround();
  std::fesetround(modes[rounding]);
  double result = 0;
  switch (static_cast<Opcode>(code)) {
    case Opcode::FAdd: result = first + second; break;
    case Opcode::FSub: result = first - second; break;
    case Opcode::FMul: result = first * second; break;
    case Opcode::FDiv: result = first / second; break;
    case Opcode::Fma: result = std::fma(first, second, third); break;
    default: result = std::sqrt(first);
  }
  std::fesetround(before);
  return result;
}

int32_t print(const char* format, const ir::Scalar* types, const uint64_t* values, uint64_t count) {
  interpreter::print_element(format, {types, count}, {values, count});
  return 0;
}

}  // namespace

void* find_symbol(const std::string& symbol) {
  if (symbol == rounded_symbol) return reinterpret_cast<void*>(rounded);
  if (symbol == print_symbol) return reinterpret_cast<void*>(print);
  if (const MathFunction* function = find_math_function(symbol)) return reinterpret_cast<void*>(function->address);
  // LLVM itself calls the C library, for what the instruction set lacks.
  static void* const libm = dlopen("libm.so.6", RTLD_NOW);
  return dlsym(libm, symbol.c_str());
}

Reg call_by_lane(const std::string& symbol, Lane result, const Regs& arguments) {
  return map_lanes(arguments, [&](const Regs& scalars) { return scalars[0].emitter->call(symbol, result, scalars); });
}

Reg call_math(const ir::Function& function, const ir::Op& call, const Regs& arguments) {
  std::string symbol = concat("__nv_", interpreter::called_function(function, call).name);
  return call_by_lane(symbol, lane_of(function.type(call.result()).element), arguments);
}

Reg call_rounded(Opcode code, ir::Rounding rounding, const Regs& operands) {
  Emitter& emitter = *operands[0].emitter;
  Regs arguments{emitter.constant(int_lane(32), static_cast<uint64_t>(code)),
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

}  // namespace tegula::cpu
