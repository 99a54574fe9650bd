// The element types of results, worked out by the C++ compiler. The rules are the language's.
#pragma once

#include <concepts>
#include <cstdint>
#include <type_traits>

#include "../runtime.hpp"

namespace tegula::inline v1::language {

template <typename T>
class Tile;

namespace detail {

template <typename T>
constexpr tegula_dtype code = static_cast<tegula_dtype>(dtype_of<T>);

template <typename X>
struct Operand {
  static constexpr bool is_tile = false;
  using Element = X;
};
template <typename T>
struct Operand<Tile<T>> {
  static constexpr bool is_tile = true;
  using Element = T;
};
template <typename X>
using ElementOf = typename Operand<X>::Element;

/// An operand is a tile, or a number that is known when the kernel is compiled.
template <typename X>
concept Constant = std::is_arithmetic_v<X>;
template <typename X>
concept Pointers = Operand<X>::is_tile && std::is_pointer_v<ElementOf<X>>;
template <typename X>
concept Numbers = Constant<X> || (Operand<X>::is_tile && !Pointers<X>);
template <typename X>
concept Integers = Numbers<X> && std::is_integral_v<ElementOf<X>>;
template <typename X>
concept Truths = std::same_as<ElementOf<X>, bool>;
template <typename T>
concept Float = !std::is_integral_v<T> && !std::is_pointer_v<T>;

template <typename T>
constexpr int kind = std::same_as<T, bool> ? 0 : 1 + !std::is_integral_v<T>;

/// Whether a constant can take the type `T` without becoming another kind of number.
template <typename C, typename T>
concept ConstantFor = Constant<C> && !std::is_pointer_v<T> && kind<C> <= kind<T>;

template <typename A, typename B>
constexpr auto promote() {
  if constexpr (std::same_as<A, B>) {
    return A();
  } else if constexpr (std::is_integral_v<A> && std::is_integral_v<B>) {
    if constexpr (kind<A> != kind<B>) {
      return std::conditional_t<(kind<A> > kind<B>), A, B>();
    } else {
      return std::conditional_t<(sizeof(A) == sizeof(B) ? std::is_unsigned_v<A> : sizeof(A) > sizeof(B)), A, B>();
    }
  } else {
    auto either = [](tegula_dtype type) { return code<A> == type || code<B> == type; };
    constexpr bool is_half = either(TEGULA_FLOAT16) || (Float<A> && Float<B> && sizeof(A) == 1 && sizeof(B) == 1);
    using Narrow = std::conditional_t<is_half && !either(TEGULA_FLOAT32), Half, float>;
    return std::conditional_t<either(TEGULA_FLOAT64), double, Narrow>();
  }
}

/// The type of a constant that meets no tile of its kind.
template <typename C>
using Natural =
    std::conditional_t<kind<C> == 0, bool,
                       std::conditional_t<kind<C> == 2, float, std::conditional_t<(sizeof(C) > 4), int64_t, int32_t>>>;

/// Finds the type in which operands meet, as a fold over `+`. `is_fixed` once a tile has had its say.
template <typename T, bool is_fixed>
struct Meeting {
  using Type = T;

  template <typename U, bool other_is_fixed>
  constexpr auto operator+(Meeting<U, other_is_fixed> other) const {
    if constexpr (is_fixed == other_is_fixed) {
      return Meeting<decltype(promote<T, U>()), is_fixed>();
    } else if constexpr (is_fixed) {
      return Meeting<std::conditional_t<kind<U> <= kind<T>, T, U>, true>();
    } else {
      return other + *this;
    }
  }
};

template <typename X>
using MeetingOf = Meeting<std::conditional_t<Constant<X>, Natural<ElementOf<X>>, ElementOf<X>>, !Constant<X>>;
template <typename... X>
using Common = typename decltype((MeetingOf<X>() + ...))::Type;

/// Floats of 16 bits are divided in `float`.
template <typename T>
using Divided = std::conditional_t<Float<T> && sizeof(T) == 2, float, T>;
template <typename... X>
using Quotient = Divided<Common<X...>>;

/// Of `sum`, `max`, `cumsum` and `dot`.
template <typename T>
using Summed = std::conditional_t<Float<T> || sizeof(T) >= 4, T,  //
                                  std::conditional_t<std::is_signed_v<T>, int32_t, uint32_t>>;
template <typename T>
using Widened = std::conditional_t<sizeof(T) >= 4, T, std::conditional_t<Float<T>, float, int32_t>>;
template <typename T>
using WithoutBFloat16 = std::conditional_t<code<T> == TEGULA_BFLOAT16, float, T>;
template <typename T>
using Product = std::conditional_t<Float<T>, std::conditional_t<sizeof(T) == 8, double, float>, int32_t>;

}  // namespace detail
}  // namespace tegula::inline v1::language
