#pragma once

#include <tegula/builder.h>

#include <optional>
#include <span>
#include <vector>

#include "api/kernel.h"
#include "frontend/tracing/tracer.h"

namespace tegula::api {

/// One run of the body of a kernel from builder.h. While it lives it is the calling thread's current one.
class Trace {
 public:
  Trace(const frontend::Settings& settings, ir::Function& function);
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;
  ~Trace();

  /// Null outside a kernel's body.
  static Trace* current();

  frontend::Tracer tracer;
  std::vector<Constant> constants;  ///< That the body has read.

  bool owns(tegula_value handle) const { return tracer.exists(handle ^ tag_); }
  tegula_value handle_of(frontend::Value value);
  frontend::Value read(tegula_value handle) { return handle ? tracer.read(variable_of(handle)) : frontend::Value(); }
  frontend::Tracer::Variable variable_of(tegula_value handle) const;
  /// Calls back, then checks.
  tegula_value run(tegula_callback callback, void* context, std::span<const frontend::Tracer::Variable> arguments);
  /// Throws the first mistake, if there has been one.
  void check() const;

  /// Runs `step` unless there has been a mistake, and keeps what it throws.
  template <typename Step>
  void attempt(const Step& step) noexcept {
    if (mistake_) return;
    try {
      step();
    } catch (const Error& error) {
      keep(error);
    } catch (const std::exception& error) {
      keep(Error(ErrorKind::Internal, error.what()));
    }
  }

 private:
  void keep(const Error& error);

  Trace* outer_;
  /// The upper half of every handle, which tells those of other traces apart.
  tegula_value tag_;
  std::optional<Error> mistake_;
};

/// A kernel whose body is a callback.
std::shared_ptr<const Kernel> define_kernel(const tegula_definition& definition);

/// Whether a number is of a kind that `dtype` holds, and if it is an integer, in its range.
bool fits(const frontend::Number& number, frontend::DType dtype);

}  // namespace tegula::api
