#include <cerrno>
#include <cstring>

#include "api/errors.h"
#include "bundle/bundle.h"
#include "support/system.h"

using namespace tegula;

namespace {

tegula_error* open_bundle(std::string_view bytes, std::string_view name, tegula_module** module) {
  tegula_error* refusal = nullptr;
  tegula_error* failure = api::guarded([&] {
    api::required(module, "the place for the module");
    try {
      *module = new tegula_module{bundle::load(bundle::decode(bytes))};
    } catch (const Error& error) {
      refusal = tegula_error_create(TEGULA_ERROR_BUNDLE, concat(name, error.what()).c_str());
    }
  });
  return failure ? failure : refusal;
}

}  // namespace

tegula_error* tegula_bundle_load(const char* path, tegula_module** module) {
  std::optional<std::string> bytes;
  tegula_error* error = api::guarded([&] {
    bytes = read_file(api::required(path, "the path"));
    if (!bytes) fail(ErrorKind::Argument, "cannot read ", path, ": ", std::strerror(errno));
  });
  return error ? error : open_bundle(*bytes, path, module);
}

tegula_error* tegula_bundle_from_bytes(const void* bytes, size_t size, tegula_module** module) {
  return open_bundle({static_cast<const char*>(bytes), bytes ? size : 0}, "the bundle", module);
}
