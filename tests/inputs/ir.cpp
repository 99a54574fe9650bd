// Any text, as IR: it is refused, or else what is printed of it parses back to the same.

#include "ir/text.h"
#include "ir/verify.h"
#include "support/error.h"

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  using namespace tegula;
  ir::Function function;
  try {
    function = ir::parse({bytes, size});
    ir::verify(function);
  } catch (const Error&) {
    return 0;
  }
  std::string text = ir::print(function);
  TEGULA_ASSERT(ir::print(ir::parse(text)) == text);
  return 0;
}
