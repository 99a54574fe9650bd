#pragma once

#include <cstdint>
#include <exception>
#include <string>
#include <utility>

#include "support/text.h"

namespace tegula {

enum class ErrorKind : uint8_t {
  Kernel,          ///< A mistake in a kernel's source.
  StaticAssert,    ///< A failed `static_assert`, which the autotuner takes as "skip this configuration".
  Argument,        ///< A launch or call that was refused before anything ran.
  Unsupported,     ///< A valid program that this target cannot run.
  OutOfResources,  ///< Needs more registers, threads or shared memory than the device has.
  Assembler,       ///< The vendor's assembler refused our code.
  Device,          ///< A driver or the operating system failed.
  Fault,           ///< A running kernel failed an assert, strayed, raced or deadlocked.
  Internal,        ///< A bug in Tegula.
};

/// The one exception that the library throws. Nothing aborts the process.
class Error : public std::exception {
 public:
  Error(ErrorKind kind, std::string message) : kind_(kind), message_(std::move(message)) {}

  ErrorKind kind() const { return kind_; }
  const char* what() const noexcept override { return message_.c_str(); }

 private:
  ErrorKind kind_;
  std::string message_;
};

template <typename... Parts>
[[noreturn]] void fail(ErrorKind kind, const Parts&... parts) {
  throw Error(kind, concat(parts...));
}

[[noreturn]] void fail_invariant(const char* condition, const char* file, int line);

}  // namespace tegula

/// Checks one of the compiler's own invariants, in release builds too.
#define TEGULA_ASSERT(condition) ((condition) ? void() : ::tegula::fail_invariant(#condition, __FILE_NAME__, __LINE__))
#define TEGULA_UNREACHABLE() ::tegula::fail_invariant("unreachable", __FILE_NAME__, __LINE__)
