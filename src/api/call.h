#pragma once

#include "api/arguments.h"
#include "api/binding.h"
#include "frontend/frontend.h"
#include "runtime/specialization.h"

namespace tegula::api {

/// What a variant takes for granted about one argument.
using Form = frontend::ArgumentOf<Constant>;

/// As in a signature: `*fp16:16, i32:1, 1024`.
std::string spell(std::span<const Form> forms);

/// One run-time value: a scalar, a pointer, or a part of a descriptor.
struct Operand {
  uint64_t bits;                  ///< An address, an integer of 64 bits or a double.
  const tegula_argument* source;  ///< Null for a descriptor's extents and strides.
  uint32_t parameter;
  frontend::DType dtype;  ///< That it has unless a bundle says otherwise.
};

/// A launch's arguments, read once and sorted three ways: the key, on which the tile IR depends whatever the variant;
/// what is known of each run-time value, which picks the variant; and the values themselves.
class Call {
 public:
  Call(const Kernel& kernel, const tegula_launch& launch);

  /// Of the device, the options, the types and the constants.
  std::span<const uint64_t> family_key() const { return {key_.data(), family_words_}; }
  /// Of those and what is known.
  std::span<const uint64_t> key() const { return key_; }
  /// One for each parameter, given an assumption for each operand.
  std::vector<Form> forms(std::span<const runtime::Assumption> assumed) const;

  /// An operand as a parameter of this type. Throws an `Error` if it does not fit, or cannot be reached.
  uint64_t word_of(const Operand& operand, frontend::DType dtype) const;
  void check_writable(const Operand& operand) const;
  ir::Grid grid() const;

  const Kernel& kernel;
  const tegula_launch& launch;
  Binding binding;
  tegula_device& device;
  SmallVector<Operand, 48> operands;
  SmallVector<runtime::Assumption, 48> known;

 private:
  void read(uint32_t index, const tegula_argument& argument, int depth);
  void read_scalar(uint32_t index, const tegula_argument& argument);
  void read_pointer(uint32_t index, const tegula_argument& argument);
  void read_descriptor(uint32_t index, const tegula_argument& argument);
  void add_leaf(const Operand& operand, bool may_be_one);
  void check_reach(const Operand& operand) const;
  template <typename... Parts>
  [[noreturn]] void refuse(const Operand& operand, const Parts&... why) const;

  Key key_;
  size_t family_words_ = 0;
};

}  // namespace tegula::api
