#include "api/trace.h"

#include <atomic>
#include <utility>

namespace tegula::api {

using frontend::reject;
using frontend::Tracer;
using frontend::Value;

namespace {

thread_local Trace* current_trace = nullptr;

tegula_value new_tag() {
  static std::atomic<uint64_t> traces;
  return (traces++ % UINT32_MAX + 1) << 32;
}

}  // namespace

Trace::Trace(const frontend::Settings& settings, ir::Function& function)
    : tracer(settings, function), outer_(std::exchange(current_trace, this)), tag_(new_tag()) {}

Trace::~Trace() { current_trace = outer_; }

Trace* Trace::current() { return current_trace; }

tegula_value Trace::handle_of(Value value) { return value.is_none() ? 0 : tag_ | tracer.add(std::move(value)); }

Tracer::Variable Trace::variable_of(tegula_value handle) const {
  if (!owns(handle)) reject("a value that is used here was made outside this kernel, or in another compilation of it");
  return static_cast<Tracer::Variable>(handle);
}

tegula_value Trace::run(tegula_callback callback, void* context, std::span<const Tracer::Variable> arguments) {
  std::vector<tegula_value> handles;
  handles.reserve(arguments.size());
  for (Tracer::Variable argument : arguments) handles.push_back(tracer.peek(argument).is_none() ? 0 : tag_ | argument);
  tegula_value result = callback(context, handles.data(), handles.size());
  check();
  return result;
}

void Trace::check() const {
  if (mistake_) throw Error(*mistake_);
}

void Trace::keep(const Error& error) {
  // A mistake in a combining function comes by again, on its way out of the call that ran the function.
  if (!mistake_) mistake_.emplace(error.kind(), concat(tracer.place(), ": error: ", error.what()));
}

bool fits(const frontend::Number& number, frontend::DType dtype) {
  if (dtype.is_float()) return true;
  frontend::Int128 limit = frontend::Int128{1} << (dtype.bits() - dtype.is_signed());
  return !number.is_float() && number.integer < limit && number.integer >= (dtype.is_signed() ? -limit : 0);
}

}  // namespace tegula::api
