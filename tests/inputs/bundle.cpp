// Any bytes, as a bundle: it is refused, or else its images can be mapped and its recipes followed.

#include "bundle/bundle.h"

#include <cstring>

#include "support/error.h"
#include "support/sha256.h"

namespace {

using namespace tegula;

/// With the size and checksum put right, so that a mutation gets past them. docs/manual/bundles.md has the offsets.
std::string sealed(std::string bytes) {
  constexpr size_t size_at = 12;
  constexpr size_t digest_at = size_at + 8;
  constexpr size_t body_at = digest_at + 64;
  if (bytes.size() < body_at) return bytes;
  uint64_t size = bytes.size() - body_at;
  std::memcpy(&bytes[size_at], &size, sizeof size);
  return bytes.replace(digest_at, body_at - digest_at, sha256(std::string_view(bytes).substr(body_at)));
}

void load(const bundle::Build& build) {
  if (build.is_for_cpu()) cpu::map_image(build.image);
  std::vector<uint64_t> arguments(build.effects.size(), 4096);
  for (const bundle::GpuCode& code : build.gpu_codes) ir::follow_recipe(code.recipe, arguments, {7, 1, 1});
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  for (const std::string& input : {std::string(bytes, size), sealed({bytes, size})}) {
    try {
      for (const bundle::Kernel& kernel : bundle::decode(input).kernels)
        for (const bundle::Variant& variant : kernel.variants)
          for (const bundle::Build& build : variant.builds) load(build);
    } catch (const Error& error) {
      if (error.kind() == ErrorKind::Internal) throw;
    }
  }
  return 0;
}
