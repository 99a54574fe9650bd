#include "api/errors.h"

#include <algorithm>
#include <memory>
#include <new>

namespace tegula::api {
namespace {

constexpr std::pair<ErrorKind, tegula_error_kind> kinds[] = {
    {ErrorKind::Kernel, TEGULA_ERROR_KERNEL},
    {ErrorKind::StaticAssert, TEGULA_ERROR_STATIC_ASSERT},
    {ErrorKind::Argument, TEGULA_ERROR_ARGUMENT},
    {ErrorKind::Unsupported, TEGULA_ERROR_UNSUPPORTED},
    {ErrorKind::OutOfResources, TEGULA_ERROR_OUT_OF_RESOURCES},
    {ErrorKind::Assembler, TEGULA_ERROR_ASSEMBLER},
    {ErrorKind::Device, TEGULA_ERROR_DEVICE},
    {ErrorKind::Fault, TEGULA_ERROR_FAULT},
    {ErrorKind::Internal, TEGULA_ERROR_INTERNAL},
};

/// Reporting it must not need memory, so all share this one, whose text fits within the string.
tegula_error* out_of_memory() {
  static tegula_error error{TEGULA_ERROR_OUT_OF_RESOURCES, "out of memory"};
  return &error;
}

}  // namespace

tegula_error* make_error(tegula_error_kind kind, const char* message) noexcept {
  try {
    return new tegula_error{kind, message};
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  }
}

void free_error(tegula_error* error) noexcept {
  if (error != out_of_memory()) delete error;
}

tegula_error* current_error() noexcept {
  try {
    throw;
  } catch (const Error& error) {
    auto* kind = std::ranges::find(kinds, error.kind(), [](auto pair) { return pair.first; });
    return make_error(kind->second, error.what());
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  } catch (const std::exception& error) {
    return make_error(TEGULA_ERROR_INTERNAL, error.what());
  } catch (...) {
    return make_error(TEGULA_ERROR_ARGUMENT, "a callback threw an exception; it must return an error instead");
  }
}

void rethrow(tegula_error* error) {
  if (!error) return;
  std::unique_ptr<tegula_error, decltype(&free_error)> owned(error, free_error);
  auto* kind = std::ranges::find(kinds, error->kind, [](auto pair) { return pair.second; });
  throw Error(kind == std::end(kinds) ? ErrorKind::Argument : kind->first, error->message);
}

}  // namespace tegula::api
