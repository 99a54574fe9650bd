// What a launch is given. An argument owns nothing that it points to, so make it in the call that uses it.
#pragma once

#include <concepts>
#include <exception>
#include <functional>
#include <initializer_list>
#include <optional>
#include <utility>

#include "memory.hpp"

namespace tegula::inline v1 {

class Descriptor;

/// Made from a number, a string, a `DType`, `nullptr` for None, an optional, a buffer, an array, a descriptor, or a
/// vector or span in the CPU's memory. As from Python, an integer is an int32 if it fits, and any float is a float32.
/// No kernel may write to elements that are const.
struct Argument : tegula_argument {
  Argument(const tegula_argument& argument) : tegula_argument(argument) {}
  Argument(std::nullptr_t = nullptr) : Argument(tegula_none()) {}
  Argument(std::nullopt_t) : Argument(tegula_none()) {}
  Argument(const char* text) : Argument(tegula_string(text)) {}
  Argument(const std::string& text) : Argument(text.c_str()) {}
  Argument(DType type)
      : Argument(tegula_argument{nullptr, TEGULA_DTYPE, tegula_dtype(type), {0}, nullptr, nullptr, 0, 0}) {}
  Argument(const Descriptor& descriptor);

  Argument(std::same_as<bool> auto truth) : Argument(tegula_bool(truth)) {}
  Argument(std::floating_point auto real) : Argument(tegula_float(static_cast<double>(real))) {}
  template <std::integral Integer>
    requires(!std::same_as<Integer, bool>)
  Argument(Integer integer) : Argument(tegula_integer(static_cast<int64_t>(integer))) {
    if (std::is_unsigned_v<Integer> && value.integer < 0) dtype = TEGULA_UINT64;
  }
  template <typename Enumeration>
    requires std::is_enum_v<Enumeration>
  Argument(Enumeration item) : Argument(static_cast<std::underlying_type_t<Enumeration>>(item)) {}
  template <DType Type, typename Bits, int FractionBits>
  Argument(NarrowFloat<Type, Bits, FractionBits> real) : Argument(static_cast<float>(real)) {
    dtype = tegula_dtype(Type);
  }
  template <typename T>
  Argument(const std::optional<T>& maybe) : Argument(maybe ? Argument(*maybe) : Argument()) {}
  template <typename T>
  Argument(std::optional<T>& maybe) : Argument(maybe ? Argument(*maybe) : Argument()) {}

  template <typename T>
  Argument(const Array<T>& array)
      : Argument(tegula_array(array.device().get(), const_cast<std::remove_const_t<T>*>(array.data()),
                              array.size() * sizeof(T), tegula_dtype(dtype_of<std::remove_const_t<T>>))) {
    if (std::is_const_v<T>) flags = TEGULA_READ_ONLY;
  }
  template <typename T>
  Argument(const Buffer<T>& buffer) : Argument(buffer.array()) {}
  template <std::ranges::contiguous_range Range>
    requires Element<std::ranges::range_value_t<Range>>
  Argument(Range&& elements)
      : Argument(Array(Device::cpu(), std::ranges::data(elements), std::ranges::size(elements))) {}
};

namespace internal {

inline const tegula_argument* first_of(std::span<const Argument> arguments) {
  static_assert(sizeof(Argument) == sizeof(tegula_argument));
  return arguments.data();
}

}  // namespace internal

inline Argument named(const char* name, Argument argument) { return tegula_named(name, argument); }

/// A number as a scalar of the type given, or an array as if it had such elements.
inline Argument typed(DType type, Argument argument) {
  argument.dtype = tegula_dtype(type);
  return argument;
}

inline Argument tuple(std::initializer_list<Argument> items) {
  tegula_argument argument{nullptr, TEGULA_TUPLE, TEGULA_NO_DTYPE, {0}, nullptr, nullptr, items.size(), 0};
  argument.value.items = internal::first_of(items);
  return argument;
}

/// A tensor descriptor, outermost axis first. Strides count elements; `flags` are those of `tegula_descriptor`.
class Descriptor {
 public:
  using Extents = std::initializer_list<int64_t>;

  Descriptor(Argument array, Extents shape, Extents strides, Extents block_shape, int32_t flags = 0)
      : array_(array), descriptor_{array.value.address, static_cast<int32_t>(shape.size()), flags, {}, {}, {}} {
    if (array.kind != TEGULA_POINTER || shape.size() > std::size(descriptor_.shape) || strides.size() != shape.size() ||
        block_shape.size() != shape.size())
      throw Error(TEGULA_ERROR_ARGUMENT,
                  "a descriptor needs an array, 1 to 5 extents, and as many strides and block extents");
    std::ranges::copy(shape, descriptor_.shape);
    std::ranges::copy(strides, descriptor_.strides);
    std::ranges::copy(block_shape, descriptor_.block_shape);
  }

 private:
  friend Argument;

  tegula_argument array_;
  tegula_descriptor descriptor_;
};

inline Argument::Argument(const Descriptor& descriptor) : tegula_argument(descriptor.array_) {
  kind = TEGULA_DESCRIPTOR;
  value.descriptor = &descriptor.descriptor_;
}

/// A launch's arguments by name, with what defaults, heuristics and autotuning have supplied.
class Arguments {
 public:
  explicit Arguments(std::span<const tegula_argument> all) : all_(all) {}

  const tegula_argument& at(std::string_view name) const {
    for (const tegula_argument& argument : all_)
      if (name == argument.name) return argument;
    throw Error(TEGULA_ERROR_ARGUMENT, "the kernel has no parameter '" + std::string(name) + "'");
  }
  /// Of an integer or a bool.
  int64_t operator[](std::string_view name) const {
    const tegula_argument& argument = at(name);
    if (argument.kind == TEGULA_INTEGER || argument.kind == TEGULA_BOOL) return argument.value.integer;
    throw Error(TEGULA_ERROR_ARGUMENT, "argument '" + std::string(name) + "' is not an integer");
  }

 private:
  std::span<const tegula_argument> all_;
};

/// One to three extents, or a function of `const Arguments&` that returns a grid of those.
class Grid {
 public:
  template <std::integral X, std::integral Y = int, std::integral Z = int>
  Grid(X x, Y y = 1, Z z = 1) : extents_{extent_of(x), extent_of(y), extent_of(z)} {}

  template <typename Function>
    requires std::is_class_v<Function> && std::is_invocable_v<const Function&, const Arguments&>
  Grid(Function function) : function_(std::move(function)) {}

 private:
  friend class Kernel;

  static uint32_t extent_of(std::integral auto number) {
    if (std::in_range<int32_t>(number) && std::cmp_greater_equal(number, 0)) return static_cast<uint32_t>(number);
    throw Error(TEGULA_ERROR_ARGUMENT, "a grid's extents must be from 0 to 2147483647, not " + std::to_string(number));
  }

  uint32_t extents_[3] = {1, 1, 1};
  std::function<Grid(const Arguments&)> function_;
};

/// Where a launch runs. Without one, it goes to the default stream of the arrays' device.
struct On {
  Device device{nullptr};
  Stream stream = nullptr;
};

/// Rounds up.
template <std::integral A, std::integral B>
constexpr int64_t cdiv(A dividend, B divisor) {
  return (static_cast<int64_t>(dividend) + static_cast<int64_t>(divisor) - 1) / static_cast<int64_t>(divisor);
}

}  // namespace tegula::inline v1
