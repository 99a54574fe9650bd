// Reductions, which without an axis take all, and scans.
#pragma once

#include <tuple>
#include <utility>

#include "tile.hpp"

namespace tegula::inline v1::language {

using Axis = std::optional<int>;

template <typename T>
Tile<detail::Summed<T>> sum(const Tile<T>& x, Axis axis = none, Place place = Place::current()) {
  return call<detail::Summed<T>>("sum", {x, axis}, place);
}

template <typename T>
Tile<detail::Widened<T>> max(const Tile<T>& x, Axis axis = none, Place place = Place::current()) {
  return call<detail::Widened<T>>("max", {x, axis}, place);
}

template <typename T>
Tile<detail::Widened<T>> min(const Tile<T>& x, Axis axis = none, Place place = Place::current()) {
  return call<detail::Widened<T>>("min", {x, axis}, place);
}

template <typename T>
Tile<int32_t> argmax(const Tile<T>& x, Axis axis = none, Place place = Place::current()) {
  return call<int32_t>("argmax", {x, axis}, place);
}

template <typename T>
Tile<int32_t> argmin(const Tile<T>& x, Axis axis = none, Place place = Place::current()) {
  return call<int32_t>("argmin", {x, axis}, place);
}

enum class Direction { Forward, Backward };

template <typename T>
auto cumsum(const Tile<T>& x, int axis = 0, Direction direction = Direction::Forward, Place place = Place::current()) {
  using R = detail::Summed<detail::WithoutBFloat16<T>>;
  return call<R>("cumsum", {x, axis, direction == Direction::Backward}, place);
}

template <typename T>
auto cumprod(const Tile<T>& x, int axis = 0, Direction direction = Direction::Forward, Place place = Place::current()) {
  return call<detail::WithoutBFloat16<T>>("cumprod", {x, axis, direction == Direction::Backward}, place);
}

/// Ascending, when it goes forward.
template <typename T>
Tile<T> sort(const Tile<T>& x, int axis = -1, Direction direction = Direction::Forward,
             Place place = Place::current()) {
  return call<T>("sort", {x, axis, direction == Direction::Backward}, place);
}

namespace detail {

/// Calls "reduce" or "associative_scan", whose fourth parameter gets `flag`.
template <typename... T, size_t... I, typename Combine>
std::tuple<Tile<T>...> combine_along(const char* function, const std::tuple<Tile<T>...>& inputs, Axis axis, bool flag,
                                     const Combine& combine, const Place& place, std::index_sequence<I...>) {
  auto run = [&](const tegula_value* in) {
    std::tuple<Tile<T>...> out(combine(Tile<T>(Handle{in[I]})..., Tile<T>(Handle{in[sizeof...(T) + I]})...));
    return apply("()", {std::get<I>(out)...}, place).value;
  };
  tegula_callback callback = [](void* context, const tegula_value* in, size_t) {
    return contain([&] { return (*static_cast<decltype(run)*>(context))(in); });
  };
  Handle tiles = apply("()", {std::get<I>(inputs)...}, place);
  Handle results = apply(function, {tiles, axis, Handle{tegula_build_function(callback, &run)}, flag}, place);
  return {call<T>("[]", {results, I}, place)...};
}

}  // namespace detail

/// `combine` takes a scalar for each input on the left, then one for each on the right, and returns a tuple. It must be
/// associative and commutative, and can use no tile from outside.
template <typename... T, typename Combine>
std::tuple<Tile<T>...> reduce(const std::tuple<Tile<T>...>& inputs, Axis axis, const Combine& combine,
                              Place place = Place::current()) {
  return detail::combine_along("reduce", inputs, axis, false, combine, place, std::index_sequence_for<T...>());
}

template <typename T, typename Combine>
Tile<T> reduce(const Tile<T>& x, Axis axis, const Combine& combine, Place place = Place::current()) {
  return std::get<0>(reduce(std::tuple<Tile<T>>(x), axis, combine, place));
}

/// Inclusive. `combine` is as for `reduce`, but need not commute.
template <typename... T, typename Combine>
std::tuple<Tile<T>...> scan(const std::tuple<Tile<T>...>& inputs, int axis, const Combine& combine,
                            Direction direction = Direction::Forward, Place place = Place::current()) {
  return detail::combine_along("associative_scan", inputs, axis, direction == Direction::Backward, combine, place,
                               std::index_sequence_for<T...>());
}

template <typename T, typename Combine>
Tile<T> scan(const Tile<T>& x, int axis, const Combine& combine, Direction direction = Direction::Forward,
             Place place = Place::current()) {
  return std::get<0>(scan(std::tuple<Tile<T>>(x), axis, combine, direction, place));
}

}  // namespace tegula::inline v1::language
