// The tegula_build functions of builder.h.

#include "api/trace.h"

#include <atomic>
#include <type_traits>
#include <utility>

#include "api/constants.h"
#include "api/dtypes.h"
#include "api/errors.h"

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

/// The body of a tegula_build function. Its result is zero outside a kernel, and after a mistake.
template <typename Step>
auto build(const Step& step) noexcept {
  using Result = std::invoke_result_t<Step, Trace&>;
  Trace* trace = current_trace;
  if constexpr (std::is_void_v<Result>) {
    if (trace) trace->attempt([&] { step(*trace); });
  } else {
    Result result{};
    if (trace) trace->attempt([&] { result = step(*trace); });
    return result;
  }
}

}  // namespace

Trace::Trace(const frontend::Settings& settings, ir::Function& function)
    : tracer(settings, function), outer_(std::exchange(current_trace, this)), tag_(new_tag()) {}

Trace::~Trace() { current_trace = outer_; }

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

using namespace tegula;
using namespace tegula::api;

int tegula_build_at(const char* file, uint32_t line, uint32_t column) {
  build([&](Trace& trace) { trace.tracer.locate(required(file, "the file"), line, column); });
  return current_trace != nullptr;
}

void tegula_build_fail(const char* message) {
  build([&](Trace&) { reject(required(message, "the message")); });
}

tegula_value tegula_build_constant(const tegula_argument* constant, tegula_dtype dtype) {
  return build([&](Trace& trace) {
    Value value = value_of(*required(constant, "the constant"));
    tegula_value untyped = trace.handle_of(value);
    if (!value.number() || dtype == TEGULA_NO_DTYPE) return untyped;
    frontend::DType type = dtype_of(dtype);
    if (!fits(*value.number(), type))
      reject("the constant ", *value.number(), " is out of range for ", type, "; convert the other operand first");
    return trace.handle_of(trace.tracer.call("full", {{Value::tuple(std::vector<Value>()), value, type}}));
  });
}

int tegula_build_read(tegula_value value, tegula_argument* constant) {
  return build([&](Trace& trace) {
    Value held = trace.read(value);
    frontend::map_leaves(held, [&](const Value& leaf) {
      if (leaf.tensor())
        reject("this must be known at compile time, but is the run-time value ",
               trace.tracer.evaluator().describe(held));
      return leaf;
    });
    *required(constant, "the result") = *trace.constants.emplace_back(constant_of(held));
    return true;
  });
}

tegula_value tegula_build_call(const char* function, const tegula_value* arguments, const char* const* names,
                               size_t count) {
  return build([&](Trace& trace) {
    frontend::Arguments given;
    for (size_t i = 0; i < count; ++i) {
      Value value = trace.read(required(arguments, "the list of arguments")[i]);
      if (names && names[i])
        given.named.emplace_back(names[i], std::move(value));
      else
        given.positional.push_back(std::move(value));
    }
    return trace.handle_of(trace.tracer.call(required(function, "the function's name"), std::move(given)));
  });
}

tegula_value tegula_build_function(tegula_callback callback, void* context) {
  return build([&](Trace& trace) {
    required(callback, "the callback");
    return trace.handle_of(trace.tracer.function([&trace, callback, context](auto arguments) {
      Value result;
      tegula_value handle = trace.run(callback, context, arguments);
      trace.attempt([&] { result = trace.read(handle); });
      trace.check();
      return result;
    }));
  });
}

tegula_value tegula_build_variable(tegula_value value) {
  return build([&](Trace& trace) {
    // Where a stray value is used says more than where it is copied.
    if (value && !trace.owns(value)) return value;
    return trace.handle_of(value ? trace.tracer.peek(trace.variable_of(value)) : Value::Unset{});
  });
}

void tegula_build_assign(tegula_value variable, tegula_value value) {
  build([&](Trace& trace) {
    if (!variable || !value) reject("None can be neither assigned nor assigned to");
    Value assigned = trace.tracer.evaluator().materialized(trace.tracer.peek(trace.variable_of(value)));
    trace.tracer.assign(trace.variable_of(variable), std::move(assigned));
  });
}

void tegula_build_for(tegula_value range) {
  build([&](Trace& trace) { trace.tracer.begin_for(trace.read(range)); });
}

void tegula_build_while(tegula_value condition) {
  build([&](Trace& trace) { trace.tracer.begin_while(trace.read(condition)); });
}

tegula_value tegula_build_index(void) {
  return build([](Trace& trace) { return trace.handle_of(trace.tracer.loop_index()); });
}

int tegula_build_repeat(tegula_value condition) {
  return build([&](Trace& trace) { return trace.tracer.end_loop(trace.read(condition)); });
}

void tegula_build_if(tegula_value condition) {
  build([&](Trace& trace) { trace.tracer.begin_if(trace.read(condition)); });
}

void tegula_build_else(void) {
  build([](Trace& trace) { trace.tracer.begin_else(); });
}

void tegula_build_end_if(void) {
  build([](Trace& trace) { trace.tracer.end_if(); });
}
