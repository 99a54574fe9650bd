#include "support/error.h"

namespace tegula {

void fail_invariant(const char* condition, const char* file, int line) {
  fail(ErrorKind::Internal, "internal error in Tegula (", file, ":", line, ": ", condition,
       "); please report it with the kernel that caused it");
}

}  // namespace tegula
