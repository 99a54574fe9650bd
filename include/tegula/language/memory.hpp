// Loads, stores and atomics. A value to store has the pointee's type, so that every rounding is written out.
#pragma once

#include "tile.hpp"

namespace tegula::inline v1::language {

template <typename T>
auto load(const Ptr<T>& pointers, Place place = Place::current()) {
  return call<std::remove_const_t<T>>("load", {pointers}, place);
}

/// Where `mask` is false this reads nothing, and gives zero.
template <typename T>
auto load(const Ptr<T>& pointers, const Mask& mask, Place place = Place::current()) {
  return call<std::remove_const_t<T>>("load", {pointers, mask}, place);
}

template <typename T>
auto load(const Ptr<T>& pointers, const Mask& mask, const detail::Like<T>& other, Place place = Place::current()) {
  return call<std::remove_const_t<T>>("load", {pointers, mask, other}, place);
}

namespace detail {

template <typename T>
concept Writable = !std::is_const_v<T>;

}  // namespace detail

template <detail::Writable T>
void store(const Ptr<T>& pointers, const detail::Like<T>& value, const std::optional<Mask>& mask = none,
           Place place = Place::current()) {
  call("store", {pointers, value, mask}, place);
}

enum class Order { AcqRel, Relaxed, Acquire, Release };
/// The threads for which an atomic is atomic: those of the device, of the program, or of the whole machine.
enum class Scope { Gpu, Program, System };

namespace detail {

inline Value value_of(Order order) {
  constexpr const char* names[] = {"acq_rel", "relaxed", "acquire", "release"};
  return names[static_cast<int>(order)];
}

inline Value value_of(Scope scope) {
  constexpr const char* names[] = {"gpu", "cta", "sys"};
  return names[static_cast<int>(scope)];
}

}  // namespace detail

// Each returns what was in memory before.
#define TEGULA_ATOMIC(name, condition)                                                                       \
  template <detail::Writable T>                                                                              \
    requires(condition)                                                                                      \
  Tile<T> name(const Ptr<T>& pointers, const detail::Like<T>& value, const std::optional<Mask>& mask = none, \
               Order order = Order::AcqRel, Scope scope = Scope::Gpu, Place place = Place::current()) {      \
    return call<T>(#name, {pointers, value, mask, detail::value_of(order), detail::value_of(scope)}, place); \
  }

TEGULA_ATOMIC(atomic_add, !std::is_pointer_v<T>)
TEGULA_ATOMIC(atomic_min, !std::is_pointer_v<T>)
TEGULA_ATOMIC(atomic_max, !std::is_pointer_v<T>)
TEGULA_ATOMIC(atomic_and, std::is_integral_v<T>)
TEGULA_ATOMIC(atomic_or, std::is_integral_v<T>)
TEGULA_ATOMIC(atomic_xor, std::is_integral_v<T>)
TEGULA_ATOMIC(atomic_xchg, true)

#undef TEGULA_ATOMIC

/// Writes `value` where memory holds `expected`.
template <detail::Writable T>
Tile<T> atomic_cas(const Ptr<T>& pointers, const detail::Like<T>& expected, const detail::Like<T>& value,
                   Order order = Order::AcqRel, Scope scope = Scope::Gpu, Place place = Place::current()) {
  return call<T>("atomic_cas", {pointers, expected, value, detail::value_of(order), detail::value_of(scope)}, place);
}

}  // namespace tegula::inline v1::language
