// Run-time loops and branches, promises and checks. C++'s own `for` over integers unrolls, and its `if` compiles one
// side.
#pragma once

#include <exception>

#include "tile.hpp"

namespace tegula::inline v1::language {

/// Those of Python's `tl.range`. Zero leaves the choice to the compiler.
struct LoopHints {
  int num_stages = 0;
  int loop_unroll_factor = 0;
  bool flatten = false;
};

/// What `range` returns, for a range-based `for` alone.
template <typename T>
class [[nodiscard]] Range {
 public:
  struct Iterator {
    Tile<T> operator*() const { return detail::as_tile<T>(detail::Handle{tegula_build_index()}, range.place_); }
    void operator++() { range.is_open_ = tegula_build_repeat(0); }
    bool operator!=(std::nullptr_t) const { return range.is_open_; }

    Range& range;
  };

  Range(detail::Handle bounds, Place place) : bounds_(bounds), place_(place) {}
  Range(const Range&) = delete;
  Range& operator=(const Range&) = delete;
  ~Range() {
    if (!is_open_ || std::uncaught_exceptions() > exceptions_) return;
    tegula_build_at(place_.file_name(), place_.line(), place_.column());
    tegula_build_fail("'break' and 'return' cannot leave a run-time loop; use while_loop with a condition");
  }

  Iterator begin() {
    detail::at(place_);
    tegula_build_for(bounds_.value);
    is_open_ = true;
    return {*this};
  }
  std::nullptr_t end() const { return nullptr; }

 private:
  detail::Handle bounds_;
  Place place_;
  bool is_open_ = false;
  int exceptions_ = std::uncaught_exceptions();
};

/// `for (auto i : range(start, end, step))` is a run-time loop, which carries the tiles that its body assigns to. The
/// body runs twice while the kernel is compiled, and must not change plain variables that it reads.
template <detail::Integers A, detail::Integers B, detail::Integers C = int>
auto range(const A& start, const B& end, const C& step = 1, LoopHints hints = {}, Place place = Place::current()) {
  using T = detail::Common<A, B, C>;
  // A negative step suits unsigned bounds too, so it takes no type.
  return Range<T>(detail::apply("range",
                                {detail::operand<T>(start, place),
                                 detail::operand<T>(end, place),
                                 step,
                                 hints.num_stages,
                                 hints.loop_unroll_factor,
                                 {"flatten", hints.flatten}},
                                place),
                  place);
}

template <detail::Integers B>
auto range(const B& end, Place place = Place::current()) {
  return range(0, end, 1, {}, place);
}

namespace detail {

template <typename Body>
concept Statements = std::is_void_v<std::invoke_result_t<const Body&>>;

}  // namespace detail

/// Runs `body` for as long as `condition` gives a true scalar.
template <typename Condition, detail::Statements Body>
  requires std::same_as<std::remove_cvref_t<std::invoke_result_t<const Condition&>>, Mask>
void while_loop(const Condition& condition, const Body& body, Place place = Place::current()) {
  auto evaluate = [&] {
    tegula_value holds = condition().handle();
    detail::at(place);
    return holds;
  };
  tegula_build_while(evaluate());
  do body();
  while (tegula_build_repeat(evaluate()));
}

/// A run-time `if` on a scalar. Its sides give their results by assigning to tiles that were declared before it.
template <detail::Statements Then, detail::Statements Otherwise>
void when(const Mask& condition, const Then& then, const Otherwise& otherwise, Place place = Place::current()) {
  detail::at(place);
  tegula_build_if(condition.handle());
  then();
  tegula_build_else();
  otherwise();
  tegula_build_end_if();
}

template <detail::Statements Then>
void when(const Mask& condition, const Then& then, Place place = Place::current()) {
  when(condition, then, [] {}, place);
}

/// Promises that a scalar is a multiple of `divisor`, or that each run of consecutive values in a row starts at one.
template <typename T>
Tile<T> multiple_of(const Tile<T>& x, int32_t divisor, Place place = Place::current()) {
  return call<T>("multiple_of", {x, divisor}, place);
}

inline void assume(const Mask& condition, Place place = Place::current()) { call("assume", {condition}, place); }

/// Python's `static_assert`. Autotuning skips a configuration that fails it.
inline void require(bool condition, const char* message, Place place = Place::current()) {
  call("static_assert", {condition, message}, place);
}

/// Checked only under the option "debug".
inline void device_assert(const Mask& condition, const char* message, Place place = Place::current()) {
  call("device_assert", {condition, message}, place);
}

template <typename T>
void device_print(const char* prefix, const Tile<T>& x, Place place = Place::current()) {
  call("device_print", {prefix, x}, place);
}

}  // namespace tegula::inline v1::language
