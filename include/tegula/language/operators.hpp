// The operators of tiles. `/` and `%` on integers round toward zero, as in C++. `&&` and `||` combine masks element by
// element, and evaluate both operands.
#pragma once

#include "value.hpp"

namespace tegula::inline v1::language::detail {

/// An operator can have no default argument, so the conversion of one operand notes the place.
template <typename Held>
struct Located {
  Located(Held& tile, Place place = Place::current()) : tile(tile), place(place) {}

  Held& tile;
  Place place;
};

/// What a `Tile<T>` is compared with. As both operands of `==` then need a conversion, its reversed form never wins.
template <typename T, bool takes_tiles>
struct Compared {
  template <Constant C>
    requires(!std::is_pointer_v<T>)
  Compared(C number, Place place = Place::current())
      : value(operand<std::conditional_t<Float<T>, Widened<T>, Common<Tile<T>, C>>>(number, place)) {}
  template <typename U>
    requires(takes_tiles && std::is_pointer_v<T> == std::is_pointer_v<U>)
  Compared(const Tile<U>& tile) : value(tile) {}

  Value value;
};

template <typename R, typename A, typename B>
Tile<R> binary(const char* function, const A& a, const B& b, const Place& place) {
  return as_tile<R>(apply(function, {operand<R>(a, place), operand<R>(b, place)}, place), place);
}

// What each operator takes.
template <typename A, typename B>
concept Arithmetic = Numbers<A> && Numbers<B>;
template <typename A, typename B>
concept Subtraction = Arithmetic<A, B> || (Pointers<A> && Integers<B>);
template <typename A, typename B>
concept Addition = Subtraction<A, B> || Subtraction<B, A>;
template <typename A, typename B>
concept Bitwise = Integers<A> && Integers<B>;
template <typename A, typename B>
concept Logical = Truths<A> && Truths<B>;

template <typename A, typename B>
constexpr auto moved() {
  if constexpr (Arithmetic<A, B>) {
    return Common<A, B>();
  } else {
    return ElementOf<std::conditional_t<Pointers<A>, A, B>>();
  }
}
template <typename A, typename B>
using Moved = decltype(moved<A, B>());

#define TEGULA_OPERATOR(op, Rule, Result, function)              \
  template <typename B>                                          \
    requires Rule<Self, B>                                       \
  friend Tile<Result<Self, B>> operator op(Read a, const B& b) { \
    using R = Result<Self, B>;                                   \
    return binary<R>(function, a.tile, b, a.place);              \
  }                                                              \
  template <Constant A>                                          \
    requires Rule<A, Self>                                       \
  friend Tile<Result<A, Self>> operator op(A a, Read b) {        \
    using R = Result<A, Self>;                                   \
    return binary<R>(function, a, b.tile, b.place);              \
  }

// `a += b` compiles only where `a + b` has the type of `a`.
#define TEGULA_ASSIGNING_OPERATOR(op, Rule, Result, function)  \
  TEGULA_OPERATOR(op, Rule, Result, function)                  \
  template <typename B>                                        \
    requires Rule<Self, B> && std::same_as<Result<Self, B>, T> \
  friend Self& operator op## = (Located<Self> a, const B& b) { \
    using R = Result<Self, B>;                                 \
    return a.tile = binary<R>(function, a.tile, b, a.place);   \
  }

#define TEGULA_COMPARISON(op)                                                                                          \
  friend Mask operator op(Read a, const Compared<T, true>& b) { return Mask(apply(#op, {a.tile, b.value}, a.place)); } \
  friend Mask operator op(const Compared<T, false>& a, Read b) { return Mask(apply(#op, {a.value, b.tile}, b.place)); }

template <typename T>
class Operators {
  using Self = Tile<T>;
  using Read = Located<const Self>;
  /// Depends on `T`, since Tile is not defined yet.
  using Mask = Tile<std::conditional_t<true, bool, T>>;

  TEGULA_ASSIGNING_OPERATOR(+, Addition, Moved, "+")
  TEGULA_ASSIGNING_OPERATOR(-, Subtraction, Moved, "-")
  TEGULA_ASSIGNING_OPERATOR(*, Arithmetic, Common, "*")
  TEGULA_ASSIGNING_OPERATOR(/, Arithmetic, Quotient, Float<R> ? "/" : "//")
  TEGULA_ASSIGNING_OPERATOR(%, Arithmetic, Quotient, "%")
  TEGULA_ASSIGNING_OPERATOR(&, Bitwise, Common, "&")
  TEGULA_ASSIGNING_OPERATOR(|, Bitwise, Common, "|")
  TEGULA_ASSIGNING_OPERATOR(^, Bitwise, Common, "^")
  TEGULA_ASSIGNING_OPERATOR(<<, Bitwise, Common, "<<")
  TEGULA_ASSIGNING_OPERATOR(>>, Bitwise, Common, ">>")
  TEGULA_OPERATOR(&&, Logical, Common, "&")
  TEGULA_OPERATOR(||, Logical, Common, "|")
  TEGULA_COMPARISON(==)
  TEGULA_COMPARISON(!=)
  TEGULA_COMPARISON(<)
  TEGULA_COMPARISON(<=)
  TEGULA_COMPARISON(>)
  TEGULA_COMPARISON(>=)

  friend Self operator-(Read a) {
    static_assert(Numbers<Self>, "a pointer cannot be negated");
    return Self(apply("-", {a.tile}, a.place));
  }
  friend Self operator~(Read a) {
    static_assert(Integers<Self>, "~ needs integers");
    return Self(apply("~", {a.tile}, a.place));
  }
  friend Mask operator!(Read a) { return Mask(apply("not", {a.tile}, a.place)); }
};

#undef TEGULA_OPERATOR
#undef TEGULA_ASSIGNING_OPERATOR
#undef TEGULA_COMPARISON

}  // namespace tegula::inline v1::language::detail
