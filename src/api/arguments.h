#pragma once

#include "api/kernel.h"
#include "launch/operands.h"

// What every kind of kernel does with a single argument.
namespace tegula::api {

/// A compile-time value that has no form in the C API. An argument of `foreign_kind` has one at `value.address`, and in
/// `size` a number that equal values share.
struct Foreign : std::enable_shared_from_this<Foreign> {
  virtual ~Foreign() = default;
};
inline constexpr tegula_argument_kind foreign_kind = INT32_MIN + 1;

using ArgumentList = SmallVector<tegula_argument, 48>;
using launch::Key;

inline bool is_array(const tegula_argument& argument) {
  return argument.kind == TEGULA_POINTER || argument.kind == TEGULA_DESCRIPTOR;
}
/// Whether it is an integer from 2^63 on.
inline bool exceeds_int64(const tegula_argument& argument) {
  return argument.kind == TEGULA_INTEGER && argument.dtype == TEGULA_UINT64 && argument.value.integer < 0;
}

/// Those of a tuple that lies within `depth` others. Throws if there are too many of those, as when one holds itself.
std::span<const tegula_argument> items_of(const tegula_argument& tuple, int depth = 0);
/// Of a pointer or a descriptor.
uint64_t base_of(const tegula_argument& array);

/// Without its name. An array stays where it is.
Constant own_copy(const tegula_argument& argument);

/// Appends words that are equal just for equal values. Arrays count by their types alone.
void append_value(Key& key, const tegula_argument& argument, int depth = 0);
bool same_value(const tegula_argument& a, const tegula_argument& b);

/// As in a signature: `1024`, `'relu'`, `*fp16`.
std::string spell(const tegula_argument& argument, int depth = 0);
using launch::spell;

}  // namespace tegula::api
