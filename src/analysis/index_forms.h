#pragma once

#include <optional>
#include <unordered_map>
#include <vector>

#include "analysis/facts.h"
#include "analysis/polynomial.h"

namespace tegula::analysis {

/// Something that a description needs to be true, and that the facts cannot prove: as a rule, that nothing wraps.
/// Whoever relies on the description must check it, at launch or in the kernel.
struct Premise {
  Polynomial value;
  ir::Interval range;

  friend bool operator==(const Premise&, const Premise&) = default;
};
using Premises = std::vector<Premise>;

/// From a user's hint: a power of two divides this.
struct Promise {
  Polynomial value;
  int64_t divisor = 1;

  friend bool operator==(const Promise&, const Promise&) = default;
};

/// If the premises hold, an integer equals `value` modulo 2 to its width. For a pointer, `value` is in bytes and has
/// the pointer that it starts from as a factor.
struct IndexForm {
  Polynomial value;
  Premises premises;
  std::vector<Promise> promises;

  /// Takes on what another form needs and knows.
  void inherit(const IndexForm& other);
  IndexForm on_axes(std::span<const int32_t> axes) const;
};

/// The exact operands of a quotient. An unsigned one is the signed one if neither is negative.
struct Division {
  IndexForm dividend;
  IndexForm divisor;
  bool is_signed = true;
};

/// Reads integer and pointer arithmetic as polynomials. What is not a sum, a product or a change of width or shape
/// becomes a factor. Values are read on demand.
class IndexForms {
 public:
  IndexForms(const ir::Function& function, const Facts& facts);

  const ir::Function& function() const { return function_; }
  const Facts& facts() const { return facts_; }

  /// Nothing for a tile that varies along several axes in a way that no polynomial describes.
  const std::optional<IndexForm>& wrapped(ir::Value value);
  /// With the premise that makes the polynomial equal the signed value itself.
  std::optional<IndexForm> exact(ir::Value value);
  /// For a scalar that is a quotient, or a logical shift by a constant.
  std::optional<Division> division(ir::Value value);

  ir::Interval range(const Polynomial& polynomial) const;
  /// Adds a premise unless the facts prove it.
  void require(IndexForm& form, const Polynomial& value, ir::Interval range) const;
  /// Whether a power of two provably divides a polynomial.
  bool divides(int64_t divisor, const Polynomial& polynomial, std::span<const Promise> promises = {}) const;

 private:
  std::optional<IndexForm> expand(const ir::Op& op);
  std::optional<IndexForm> expand_hint(const ir::Op& op);
  std::optional<IndexForm> as_factor(ir::Value value) const;
  int64_t divisibility(const Monomial& monomial) const;

  const ir::Function& function_;
  const Facts& facts_;
  std::unordered_map<uint32_t, std::optional<IndexForm>> forms_;
  std::vector<bool> from_memory_;  ///< By value: not a function of arguments, program ids and loop indices alone.
  int depth_ = 0;
};

/// For a broadcast, a transpose or a reshape that only moves axes of extent 1: the axis of the result that each axis
/// of the operand becomes, or -1 if its extent is 1.
std::optional<SmallVector<int32_t>> moved_axes(const ir::Function& function, const ir::Op& op);

}  // namespace tegula::analysis
