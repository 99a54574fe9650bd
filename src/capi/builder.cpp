// The functions of builder.h.

#include <type_traits>
#include <utility>

#include "api/constants.h"
#include "api/dtypes.h"
#include "api/errors.h"
#include "api/trace.h"

using namespace tegula;
using namespace tegula::api;
using frontend::reject;
using frontend::Value;

namespace {

/// The body of a tegula_build function. Its result is zero outside a kernel, and after a mistake.
template <typename Step>
auto build(const Step& step) noexcept {
  using Result = std::invoke_result_t<Step, Trace&>;
  Trace* trace = Trace::current();
  if constexpr (std::is_void_v<Result>) {
    if (trace) trace->attempt([&] { step(*trace); });
  } else {
    Result result{};
    if (trace) trace->attempt([&] { result = step(*trace); });
    return result;
  }
}

}  // namespace

tegula_error* tegula_kernel_define(const tegula_definition* definition, tegula_kernel** kernel) {
  return guarded([&] {
    std::shared_ptr<const Kernel> defined = define_kernel(*required(definition, "the definition"));
    required(kernel, "the result");
    *kernel = new tegula_kernel{defined};
  });
}

int tegula_build_at(const char* file, uint32_t line, uint32_t column) {
  build([&](Trace& trace) { trace.tracer.locate(required(file, "the file"), line, column); });
  return Trace::current() != nullptr;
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
