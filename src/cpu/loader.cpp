#include "cpu/loader.h"

#include "cpu/image.h"

namespace tegula::cpu {

// An image has one protection throughout, so the system merges the mappings of neighbouring kernels. A process may
// have only some 65,000, and a linker that keeps code and constants apart would spend two on each kernel.
std::unique_ptr<Code> load_object(std::string_view object) { return map_image(link(object)); }

Executable::Executable(std::string_view object) : Executable(load_object(object)) {}

}  // namespace tegula::cpu
