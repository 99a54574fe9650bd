// The one type of run-time values.
#pragma once

#include "operators.hpp"

namespace tegula::inline v1::language {

/// Part of an axis, as Python's `start:stop:step`.
struct Slice {
  std::optional<int64_t> start = std::nullopt;
  std::optional<int64_t> stop = std::nullopt;
  int64_t step = 1;
};

/// `x[{all, none}]` is Python's `x[:, None]`.
inline constexpr Slice all;
inline constexpr std::nullopt_t none = std::nullopt;

namespace detail {

struct Index {
  Index(const Slice& slice) {
    tegula_value parts[] = {Value(slice.start).handle(), Value(slice.stop).handle(), Value(slice.step).handle()};
    handle = tegula_build_call(":", parts, nullptr, 3);
  }
  Index(std::nullopt_t) {}
  template <Integers X>
  Index(const X& position) : handle(Value(position).handle()) {}

  tegula_value handle = 0;
};

struct Subscript {
  Subscript(std::initializer_list<Index> indices, Place place = Place::current()) : place(place) {
    std::vector<tegula_value> handles;
    for (Index index : indices) handles.push_back(index.handle);
    tuple = {tegula_build_call("()", handles.data(), nullptr, handles.size())};
  }
  template <std::convertible_to<Index> X>
  Subscript(const X& index, Place place = Place::current()) : Subscript({Index(index)}, place) {}

  Handle tuple;
  Place place;
};

}  // namespace detail

/// A run-time scalar, or a tile of any shape, of elements of type `T`: `bool`, an integer, `float`, `double`, a
/// narrower float such as `Half`, or a pointer to one. It is a variable: run-time loops carry it and branches merge it.
/// It cannot steer C++'s `if`, `while` or `?:`; `when`, `while_loop` and `where` do that.
template <typename T>
class Tile : detail::Operators<T> {
  static_assert(std::is_pointer_v<T> || (Element<T> && !std::is_const_v<T>), "the language has no such element type");

 public:
  /// Has no value until it is assigned to.
  Tile() : handle_(tegula_build_variable(0)) { adopt_if_outside(stray); }
  template <detail::ConstantFor<T> C>
  Tile(C number, Place place = Place::current()) : handle_(detail::operand<T>(number, place).handle()) {}
  template <typename U>
    requires(std::same_as<const U*, T> && !std::is_const_v<U>)
  Tile(const Tile<U*>& pointers, Place place = Place::current()) : Tile(pointers.template to<T>(place)) {}
  explicit Tile(detail::Handle handle) : handle_(handle.value) {}

  Tile(const Tile& other) : handle_(tegula_build_variable(other.handle_)) { adopt_if_outside(other.handle_); }
  Tile& operator=(const Tile& other) & {
    tegula_build_assign(handle_, other.handle_);
    return *this;
  }

  /// Takes, for each axis, `all`, a `Slice` or a position; and `none` for each axis to add.
  Tile operator[](const detail::Subscript& subscript) const {
    return Tile(detail::apply("[]", {*this, subscript.tuple}, subscript.place));
  }

  template <typename U>
  Tile<U> to(Place place = Place::current()) const {
    return detail::as_tile<U>(*this, place);
  }

  /// Empty for a scalar.
  Shape shape(Place place = Place::current()) const {
    tegula_argument extents = detail::read(detail::apply(".shape", {*this}, place).value);
    Shape shape(extents.size);
    for (size_t i = 0; i < shape.size(); ++i) shape[i] = extents.value.items[i].value.integer;
    return shape;
  }

  /// For builder.h.
  tegula_value handle() const { return handle_; }

 private:
  /// Belongs to no kernel, so that one which uses it says so.
  static constexpr tegula_value stray = 1;

  void adopt_if_outside(tegula_value handle) {
    if (!handle_) handle_ = handle;
  }

  tegula_value handle_;
};

template <typename T>
using Ptr = Tile<T*>;
using Mask = Tile<bool>;

/// As `x.to<U>()`, which in a template needs the keyword.
template <typename U, typename T>
Tile<U> cast(const Tile<T>& x, Place place = Place::current()) {
  return x.template to<U>(place);
}

template <typename U, typename T>
  requires(sizeof(U) == sizeof(T))
Tile<U> bit_cast(const Tile<T>& x, Place place = Place::current()) {
  return Tile<U>(detail::apply("cast", {x, detail::type_of<U>(place), {"bitcast", true}}, place));
}

namespace detail {

/// A parameter that takes a `Tile<T>` or a constant, where another parameter decides `T`.
template <typename T>
using Like = std::type_identity_t<Tile<std::remove_const_t<T>>>;

}  // namespace detail
}  // namespace tegula::inline v1::language
