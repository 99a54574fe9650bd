// What compiled code may leave undefined.

#include <dlfcn.h>

#include <cfenv>
#include <cmath>

#include "interpreter/printing.h"
#include "ir/attributes.h"
#include "llvm/host_calls.h"
#include "runtime/cpu/executable.h"
#include "runtime/cpu/image.h"
#include "runtime/cpu/operand_cache.h"
#include "support/math_library.h"

namespace tegula::cpu {
namespace {

using llvm::print_symbol, llvm::rounded_symbol, llvm::vector_prefix;

static_assert(static_cast<int>(ir::Scalar::I64) == 4 && static_cast<int>(ir::Scalar::F64) == 12 &&
                  static_cast<int>(ir::Scalar::Ptr) == 13 && offsetof(abi::Context, failure) == 40 &&
                  sizeof(abi::OperandRequest) == 104,
              "the code in released bundles relies on these");

double rounded(int32_t code, int32_t rounding, double first, double second, double third) {
#pragma STDC FENV_ACCESS ON
  constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  int before = std::fegetround();
  std::fesetround(modes[rounding]);
  double result = 0;
  switch (code) {
    case 0: result = first + second; break;
    case 1: result = first - second; break;
    case 2: result = first * second; break;
    case 3: result = first / second; break;
    case 4: result = std::fma(first, second, third); break;
    default: result = std::sqrt(first);
  }
  std::fesetround(before);
  return result;
}

int32_t print(const char* format, const ir::Scalar* types, const uint64_t* values, uint64_t count) {
  interpreter::print_element(format, {types, count}, {values, count});
  return 0;
}

uintptr_t recall(OperandCache* cache, const abi::OperandRequest* request, uintptr_t scratch) {
  return cache->recall(*request, scratch);
}

int32_t forget(OperandCache* cache, int64_t begin, int64_t end) { return cache->forget(begin, end), 0; }

}  // namespace

void* find_symbol(const std::string& symbol) {
  if (symbol == rounded_symbol) return reinterpret_cast<void*>(rounded);
  if (symbol == print_symbol) return reinterpret_cast<void*>(print);
  if (symbol == abi::recall_symbol) return reinterpret_cast<void*>(recall);
  if (symbol == abi::pause_symbol) return reinterpret_cast<void*>(pause_program);
  if (symbol == abi::forget_symbol) return reinterpret_cast<void*>(forget);
  if (const MathFunction* function = find_math_function(symbol)) return reinterpret_cast<void*>(function->address);
  if (symbol.starts_with(vector_prefix)) {
    static void* const libmvec = dlopen("libmvec.so.1", RTLD_NOW);
    return libmvec ? dlsym(libmvec, symbol.c_str()) : nullptr;
  }
  // LLVM itself calls the C library, for what the instruction set lacks.
  static void* const libm = dlopen("libm.so.6", RTLD_NOW);
  return dlsym(libm, symbol.c_str());
}

}  // namespace tegula::cpu
