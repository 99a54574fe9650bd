#include "gpu/pipeline.h"

#include "support/error.h"

namespace tegula::gpu {

Program compile(const ir::Function&, const Target&, const ir::Options&, const ir::PassObserver&) {
  fail(ErrorKind::Unsupported, "this build has no GPU code generator");
}

}  // namespace tegula::gpu
