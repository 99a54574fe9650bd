// Holds Tegula's declarations of a driver, the class `Driver`, against the vendor's header.
#pragma once

#include <cstddef>
#include <type_traits>

/// Whether two types are passed alike, through any number of pointers.
template <typename Ours, typename Theirs>
constexpr bool agree() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>)
    return agree<std::remove_pointer_t<Ours>, std::remove_pointer_t<Theirs>>();
  else if constexpr (std::is_same_v<Ours, unsigned long long> && std::is_pointer_v<Theirs>)
    return true;  // HIP's device addresses are pointers.
  else if constexpr (requires { sizeof(Ours) + sizeof(Theirs); })
    return sizeof(Ours) == sizeof(Theirs) && std::is_pointer_v<Ours> == std::is_pointer_v<Theirs> &&
           std::is_floating_point_v<Ours> == std::is_floating_point_v<Theirs>;
  else
    return !requires { sizeof(Ours); } && !requires { sizeof(Theirs); };
}

template <typename... Ours, typename TheirResult, typename... Theirs>
constexpr bool same_parameters(int (*)(Ours...), TheirResult (*)(Theirs...)) {
  return agree<int, TheirResult>() && (agree<Ours, Theirs>() && ...);
}

#define CHECK_FUNCTION(member, symbol, ...) \
  static_assert(same_parameters(decltype(Driver::member){}, decltype(&symbol){}), #symbol);
#define SAME(ours, theirs) static_assert(static_cast<long>(ours) == static_cast<long>(theirs))
