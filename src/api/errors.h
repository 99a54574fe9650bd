#pragma once

#include <tegula/runtime.h>

#include <span>

#include "support/error.h"

struct tegula_error {
  tegula_error_kind kind;
  std::string message;
};

// Exceptions stay on this side of the C API.
namespace tegula::api {

tegula_error* make_error(tegula_error_kind kind, const char* message) noexcept;
void free_error(tegula_error* error) noexcept;
/// The exception that is being handled, as an error object.
tegula_error* current_error() noexcept;

/// The body of a C function that can fail.
template <typename Body>
tegula_error* guarded(const Body& body) noexcept {
  try {
    body();
    return nullptr;
  } catch (...) {
    return current_error();
  }
}

/// Throws and frees what a callback returned, unless that is null.
void rethrow(tegula_error* error);

/// A pointer that the caller of a C function must give.
template <typename T>
T* required(T* pointer, const char* what) {
  if (!pointer) fail(ErrorKind::Argument, what, " is NULL");
  return pointer;
}

/// The same for a list, which may be null if it is empty.
template <typename T>
std::span<T> list_of(T* items, size_t count, const char* what) {
  return {count == 0 ? nullptr : required(items, what), count};
}

}  // namespace tegula::api
