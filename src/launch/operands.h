#pragma once

#include <bit>
#include <optional>

#include "frontend/frontend.h"
#include "launch/caller.h"
#include "support/bits.h"
#include "support/small_vector.h"
#include "support/text.h"

// Run-time arguments in the terms that all languages share.
namespace tegula::launch {

using frontend::DType;

/// One run-time value: a scalar, a pointer, or a part of a descriptor.
struct Operand {
  enum Kind : uint8_t {
    Boolean,
    Integer,
    LargeInteger,  ///< From 2^63 on.
    Real,
    Array,
  };
  /// Triton's three classes, which are all of a value that may decide a bit of the result.
  enum Class : uint8_t { Other, One, MultipleOf16 };

  uint64_t bits = 0;  ///< An integer of 64 bits, a double or an address.
  const void* source =
      nullptr;  ///< The argument as its language holds it; null for a descriptor's extents and strides.
  DType dtype;  ///< That it has unless a bundle says otherwise.
  Kind kind = Integer;
  Class known = Other;
  Place place = anywhere;
  bool is_read_only = false;
  bool is_misaligned = false;  ///< An array whose address is no multiple of its elements' size.
  /// From a language without unsigned integers, pointers and constness. There -1 may be a mask and a number an address,
  /// and nobody promises that a loaded address misses a read-only array.
  bool is_untyped = false;
};
using Operands = SmallVector<Operand, 48>;

/// A number, with the type that the caller chose for it, if any.
struct Number {
  Operand::Kind kind;
  uint64_t bits;
  std::optional<DType> dtype;
  bool is_untyped = false;

  /// Without a choice: the first of int32, int64 and uint64 that holds an integer, and float32.
  DType natural_type() const {
    if (kind == Operand::Integer)
      return sign_extend(bits, 32) == static_cast<int64_t>(bits) ? frontend::int32 : frontend::int64;
    return kind == Operand::Real ? frontend::float32 : kind == Operand::Boolean ? frontend::int1 : frontend::uint64;
  }
};

struct Array {
  uint64_t address = 0;
  DType element;
  Place place = on_host;
  bool is_read_only = false;
  const void* source = nullptr;  ///< What `Caller` is asked about.
  bool is_untyped = false;
};

/// A tensor descriptor made on the host, outermost axis first.
struct Descriptor {
  using Numbers = SmallVector<int64_t, ir::max_tensor_rank>;

  Array base;
  Numbers shape, strides, block_shape;
  bool pads_with_nan = false;
  bool rounds_to_tf32 = false;
};

/// These three throw an `Error` for a value that cannot stand for `dtype`, or that compiled code could not rely on.
[[noreturn]] void refuse_type(const Operand& operand, DType dtype);
void check_elements(const Array& array, DType dtype);
void add_descriptor(Operands& operands, const Descriptor& descriptor);

/// These two fill the operand where it lies, since copying fields that were just written one by one stalls a processor.
inline Operand& add_number(Operands& operands, const Number& number, DType dtype, const void* source) {
  operands.resize(operands.size() + 1);
  Operand& operand = operands.back();
  operand.bits = number.bits;
  operand.source = source;
  operand.dtype = dtype;
  operand.kind = number.kind;
  operand.is_untyped = number.is_untyped;
  if (number.kind == Operand::Real ? !dtype.is_float() && !dtype.is_bool() : dtype.is_pointer() && !number.is_untyped)
    refuse_type(operand, dtype);
  return operand;
}

inline Operand& add_array(Operands& operands, const Array& array, DType dtype) {
  if (array.element.pointer(dtype.is_const) != dtype) check_elements(array, dtype);
  operands.resize(operands.size() + 1);
  Operand& operand = operands.back();
  operand.bits = array.address;
  operand.source = array.source;
  operand.dtype = dtype;
  operand.kind = Operand::Array;
  operand.place = array.place;
  operand.is_read_only = array.is_read_only;
  operand.is_misaligned = (array.address & (ir::byte_width(array.element.scalar()) - 1)) != 0;
  operand.is_untyped = array.is_untyped;
  return operand;
}

/// An operand as the word that a parameter of this type takes; nothing if it does not fit.
std::optional<uint64_t> word_of(const Operand& operand, DType dtype);
/// Throws an `Error` for extents that no launch may have.
ir::Grid grid_of(std::string_view kernel, std::span<const int64_t> extents);

/// As in a signature: `i32`, `*fp16`, `*kbf16`.
std::string spell(DType dtype);
std::string spell_real(double real);
/// A number, or an array's type.
std::string spell(const Operand& operand);

/// The type of a form that is a scalar, a pointer or a descriptor: `tensordesc<fp16[64, 64], nan>`.
template <typename Constant>
std::string spell_type(const frontend::ArgumentOf<Constant>& form) {
  if (form.kind != frontend::ArgumentOf<Constant>::Kind::Descriptor) return spell(form.dtype);
  return concat("tensordesc<", spell(form.dtype), "[", join(form.block_shape, ", "), "]",
                form.pads_with_nan ? ", nan" : "", form.rounds_to_tf32 ? ", tf32>" : ">");
}

}  // namespace tegula::launch
