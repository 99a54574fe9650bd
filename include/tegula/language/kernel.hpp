// From a function to a kernel.
#pragma once

#include <string_view>
#include <utility>

#include "tile.hpp"

namespace tegula::inline v1::language {
namespace detail {

/// How a parameter of type `P` is declared, and read. Anything but a tile is a compile-time value.
template <typename P>
struct Parameter {
  static_assert(std::is_arithmetic_v<P> && Element<P>,
                "a kernel takes tiles, and as constants numbers, enumerations and std::string_view; or optional ones");
  static constexpr tegula_dtype dtype = code<P>;
  static constexpr int32_t flags = TEGULA_PARAMETER_CONSTEXPR;
  static P from(tegula_value value) {
    tegula_argument constant = read(value);
    return Float<P> ? static_cast<P>(constant.value.real) : static_cast<P>(constant.value.integer);
  }
};

template <typename P>
  requires std::is_enum_v<P>
struct Parameter<P> : Parameter<std::underlying_type_t<P>> {
  static P from(tegula_value value) { return static_cast<P>(read(value).value.integer); }
};

template <>
struct Parameter<std::string_view> {
  static constexpr tegula_dtype dtype = TEGULA_NO_DTYPE;
  static constexpr int32_t flags = TEGULA_PARAMETER_CONSTEXPR;
  static std::string_view from(tegula_value value) {
    tegula_argument constant = read(value);
    if (constant.kind != TEGULA_STRING)
      throw Error(TEGULA_ERROR_ARGUMENT, "a parameter of type std::string_view needs a string");
    return constant.value.string;
  }
};

template <typename T>
struct Parameter<Tile<T>> {
  using Pointee = std::remove_pointer_t<T>;
  static_assert(Element<Pointee>, "take a table of pointers as Ptr<const int64_t>, and convert what is loaded");
  static constexpr tegula_dtype dtype = code<std::remove_const_t<Pointee>>;
  static constexpr int32_t flags =
      (std::is_pointer_v<T> ? TEGULA_PARAMETER_POINTER : 0) | (std::is_const_v<Pointee> ? TEGULA_PARAMETER_CONST : 0);
  static Tile<T> from(tegula_value value) { return Tile<T>(Handle{value}); }
};

template <typename P>
struct Parameter<std::optional<P>> : Parameter<P> {
  static constexpr int32_t flags = Parameter<P>::flags | TEGULA_PARAMETER_OPTIONAL;
  static std::optional<P> from(tegula_value value) {
    return value ? std::optional<P>(Parameter<P>::from(value)) : std::nullopt;
  }
};

template <typename... P>
struct Signature {
  template <typename Body, size_t... I>
  static Kernel define(const char* name, Body body, const char* const* names, Place place, std::index_sequence<I...>) {
    static_assert(sizeof...(I) == sizeof...(P), "give one name for each of the kernel's parameters");
    using Context = std::pair<Body, Place>;
    tegula_callback run = [](void* context, const tegula_value* arguments, size_t) {
      return contain([&] {
        const Context& held = *static_cast<const Context*>(context);
        at(held.second);
        held.first(Parameter<P>::from(arguments[I])...);
        return tegula_value{0};
      });
    };
    tegula_parameter parameters[] = {{names[I], Parameter<P>::dtype, Parameter<P>::flags}...};
    auto release = [](void* context) { delete static_cast<Context*>(context); };
    tegula_definition definition{name, parameters, sizeof...(P), run, new Context(std::move(body), place), release};
    tegula_kernel* kernel = nullptr;
    check(tegula_kernel_define(&definition, &kernel));
    return Kernel(kernel);
  }
};

template <typename... P>
Signature<std::remove_cvref_t<P>...> signature_of(void (*)(P...));
template <typename Lambda, typename... P>
Signature<std::remove_cvref_t<P>...> signature_of(void (Lambda::*)(P...) const);
template <typename Lambda>
decltype(signature_of(&Lambda::operator())) signature_of(const Lambda&);

}  // namespace detail

/// `body` is a function or a lambda that returns nothing. Its tile parameters are the kernel's run-time scalars and
/// pointers, and its plain ones are constexpr. It is kept, and called on any thread whenever the kernel is compiled; so
/// what it does must depend on its arguments alone.
template <typename Body, size_t N>
Kernel kernel(const char* name, Body body, const char* const (&parameter_names)[N], Place place = Place::current()) {
  using Signature = decltype(detail::signature_of(body));
  return Signature::define(name, std::move(body), parameter_names, place, std::make_index_sequence<N>());
}

}  // namespace tegula::inline v1::language
