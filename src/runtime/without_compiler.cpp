// In the runtime library only.

#include "runtime/host_modules.h"
#include "support/error.h"

namespace tegula::runtime {

std::unique_ptr<Module> load_on_host(const compiler::Artifact& artifact) {
  fail(ErrorKind::Unsupported, artifact.name, " needs the compiler, which this library leaves out");
}

}  // namespace tegula::runtime
