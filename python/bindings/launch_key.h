#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "bindings/constants.h"
#include "bindings/operands.h"
#include "runtime/specialization.h"

namespace tegula::python {

/// What a kernel's definition says about one parameter.
struct Parameter {
  nb::object name;  ///< Interned.
  nb::handle default_value;
  std::optional<frontend::DType> annotation;
  bool is_constexpr = false;
  bool is_const = false;
  bool specializes = true;
  bool specializes_on_alignment = true;
};

/// Reads a launch's arguments once, and sorts what it finds three ways: the key, on which the tile IR depends whatever
/// the variant; what is known of each run-time value, which picks the variant; and the values themselves.
class ArgumentReader {
 public:
  explicit ArgumentReader(ConstantTable& constants) : constants_(constants) {}

  void read(const Parameter& parameter, nb::handle value);
  void add_constant(nb::handle value);
  void add_word(uint64_t word) { key_.push_back(word); }

  std::string_view key() const { return {reinterpret_cast<const char*>(key_.data()), key_.size() * sizeof(uint64_t)}; }
  std::span<const runtime::Assumption> known() const { return known_; }

  /// Drops the operands that the variant knows to be 1, which are not passed.
  void omit_ones(std::span<const runtime::Assumption> assumed);

  Operands operands;
  /// If set, gains the signature's spelling of each run-time leaf, for a compilation.
  nb::handle spellings;

 private:
  void read_runtime(const Parameter& parameter, nb::handle value);
  void add_scalar(const Parameter& parameter, nb::handle value, frontend::DType natural);
  void add_leaf(const Parameter& parameter, frontend::DType dtype, bool may_be_one);
  void add_descriptor(nb::handle value);

  ConstantTable& constants_;
  SmallVector<uint64_t, 96> key_;
  SmallVector<runtime::Assumption, 48> known_;
};

}  // namespace tegula::python
