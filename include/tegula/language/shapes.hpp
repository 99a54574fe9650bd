// The grid; making tiles, and changing their shapes.
#pragma once

#include <utility>

#include "tile.hpp"

namespace tegula::inline v1::language {

inline Tile<int32_t> program_id(int axis, Place place = Place::current()) {
  return call<int32_t>("program_id", {axis}, place);
}

inline Tile<int32_t> num_programs(int axis, Place place = Place::current()) {
  return call<int32_t>("num_programs", {axis}, place);
}

inline Tile<int32_t> arange(int64_t start, int64_t end, Place place = Place::current()) {
  return call<int32_t>("arange", {start, end}, place);
}

template <typename T>
Tile<T> full(const Shape& shape, const detail::Like<T>& value, Place place = Place::current()) {
  return call<T>("full", {shape, value, detail::type_of<T>(place)}, place);
}

template <typename T>
Tile<T> zeros(const Shape& shape, Place place = Place::current()) {
  return call<T>("zeros", {shape, detail::type_of<T>(place)}, place);
}

template <typename T>
Tile<T> broadcast_to(const Tile<T>& x, const Shape& shape, Place place = Place::current()) {
  return call<T>("broadcast_to", {x, shape}, place);
}

template <typename T>
Tile<T> reshape(const Tile<T>& x, const Shape& shape, Place place = Place::current()) {
  return call<T>("reshape", {x, shape}, place);
}

/// Swaps the last two axes.
template <typename T>
Tile<T> trans(const Tile<T>& x, Place place = Place::current()) {
  return call<T>("trans", {x}, place);
}

template <typename T>
Tile<T> permute(const Tile<T>& x, const Shape& axes, Place place = Place::current()) {
  return call<T>("permute", {x, axes}, place);
}

template <typename T>
Tile<T> cat(const Tile<T>& first, const Tile<T>& second, int axis = 0, Place place = Place::current()) {
  return call<T>("cat", {first, second, {"dim", axis}}, place);
}

/// Stacks two tiles along a new last axis.
template <typename T>
Tile<T> join(const Tile<T>& first, const Tile<T>& second, Place place = Place::current()) {
  return call<T>("join", {first, second}, place);
}

/// The inverse of `join`.
template <typename T>
std::pair<Tile<T>, Tile<T>> split(const Tile<T>& x, Place place = Place::current()) {
  detail::Handle both = detail::apply("split", {x}, place);
  return {call<T>("[]", {both, 0}, place), call<T>("[]", {both, 1}, place)};
}

template <typename T, std::integral I>
Tile<T> gather(const Tile<T>& x, const Tile<I>& index, int axis, Place place = Place::current()) {
  return call<T>("gather", {x, index, axis}, place);
}

}  // namespace tegula::inline v1::language
