// Values of any type, and calls by name: what the typed functions are made of.
#pragma once

#include <initializer_list>
#include <optional>
#include <source_location>
#include <string>
#include <vector>

#include "../builder.h"
#include "types.hpp"

namespace tegula::inline v1::language {

using Place = std::source_location;
using Shape = std::vector<int64_t>;

namespace detail {

inline void at(const Place& place) {
  if (tegula_build_at(place.file_name(), place.line(), place.column())) return;
  throw Error(TEGULA_ERROR_KERNEL,
              std::string(place.file_name()) + ":" + std::to_string(place.line()) +
                  ": error: tiles exist only inside a kernel; launch the result of tl::kernel instead");
}

struct Handle {
  tegula_value value;
};

inline tegula_value constant(const Argument& argument, tegula_dtype dtype = TEGULA_NO_DTYPE) {
  return tegula_build_constant(&argument, dtype);
}

/// After a mistake there is no answer, and the kernel's function must not go on without one.
inline tegula_argument read(tegula_value value) {
  tegula_argument constant;
  if (!tegula_build_read(value, &constant)) throw Error(TEGULA_ERROR_KERNEL, "the kernel has a mistake");
  return constant;
}

}  // namespace detail

/// An argument of `call`: a tile, a number, a string, a type, a shape or `std::nullopt`; `{"name", value}` names it.
class Value {
 public:
  template <typename T>
  Value(const Tile<T>& tile) : handle_(tile.handle()) {}
  template <detail::Constant C>
  Value(C number) : handle_(detail::constant(number)) {}
  Value(const char* text) : handle_(detail::constant(text)) {}
  Value(DType type) : handle_(detail::constant(type)) {}
  Value(const Shape& shape) {
    std::vector<tegula_value> extents;
    for (int64_t extent : shape) extents.push_back(Value(extent).handle_);
    handle_ = tegula_build_call("()", extents.data(), nullptr, extents.size());
  }
  Value(std::nullopt_t) {}
  template <typename X>
  Value(const std::optional<X>& maybe) : handle_(maybe ? Value(*maybe).handle_ : 0) {}
  Value(const char* name, const Value& value) : handle_(value.handle_), name_(name) {}
  Value(detail::Handle handle) : handle_(handle.value) {}

  /// For builder.h.
  tegula_value handle() const { return handle_; }
  const char* name() const { return name_; }

 private:
  tegula_value handle_ = 0;
  const char* name_ = nullptr;
};

namespace detail {

inline Handle apply(const char* function, std::initializer_list<Value> arguments, const Place& place) {
  std::vector<tegula_value> handles(arguments.size());
  std::vector<const char*> names(arguments.size());
  for (size_t i = 0; i < arguments.size(); ++i) {
    handles[i] = arguments.begin()[i].handle();
    names[i] = arguments.begin()[i].name();
  }
  at(place);
  return {tegula_build_call(function, handles.data(), names.data(), handles.size())};
}

template <typename T>
Value type_of(const Place& place) {
  if constexpr (std::is_pointer_v<T>) {
    using Pointee = std::remove_pointer_t<T>;
    return apply("pointer_type", {type_of<std::remove_const_t<Pointee>>(place), 1, std::is_const_v<Pointee>}, place);
  } else {
    return dtype_of<T>;
  }
}

/// Converts, so that a tile's elements are always what its C++ type says.
template <typename T>
Tile<T> as_tile(const Value& value, const Place& place) {
  return Tile<T>(apply("cast", {value, type_of<T>(place)}, place));
}

/// A tile as it is, and a constant as a scalar of type `T`.
template <typename T, typename X>
Value operand(const X& x, const Place& place) {
  at(place);
  if constexpr (Constant<X> && !std::is_pointer_v<T>) {
    return Handle{constant(x, code<T>)};
  } else {
    return x;
  }
}

/// Runs a callback of builder.h, which no exception may leave.
template <typename Body>
tegula_value contain(const Body& body) noexcept {
  try {
    return body();
  } catch (const std::exception& error) {
    tegula_build_fail(error.what());
  } catch (...) {
    tegula_build_fail("the kernel's function threw an exception");
  }
  return 0;
}

}  // namespace detail

/// Any function of the language by its name in builder.h, for those that have no typed form here. The result is
/// converted to `T`: `call<float>("libdevice.pow", {x, y})`.
template <typename T = void>
auto call(const char* function, std::initializer_list<Value> arguments, Place place = Place::current()) {
  [[maybe_unused]] detail::Handle result = detail::apply(function, arguments, place);
  if constexpr (!std::is_void_v<T>) return detail::as_tile<T>(result, place);
}

}  // namespace tegula::inline v1::language
