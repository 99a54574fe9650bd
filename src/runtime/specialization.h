#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <span>
#include <vector>

// Kernels are compiled for what is known of their integer and pointer arguments. More knowledge gives wider accesses,
// and more compilations: this file decides how much to use.
namespace tegula::runtime {

/// What a variant takes for granted about one run-time argument. The first five are log2 of a divisor.
enum class Assumption : uint8_t { Nothing, MultipleOf2, MultipleOf4, MultipleOf8, MultipleOf16, EqualsOne };

/// The strongest assumption about alignment that holds for an address or an integer.
constexpr Assumption alignment_of(uint64_t bits) { return static_cast<Assumption>(std::countr_zero(bits | 16)); }

constexpr int divisor_of(Assumption assumption) {
  return assumption == Assumption::EqualsOne ? 1 : 1 << static_cast<int>(assumption);
}

using Assumptions = std::vector<Assumption>;

/// The variants of a kernel whose types, constants and options are fixed, numbered as they are added.
///
/// The first few use all that is known. From then on an argument that has been seen to vary keeps only "1" and
/// "multiple of 16", and past a second bound nothing. Arguments that never vary, as a unit stride or the address of a
/// fresh tensor, stay as they are, so only a kernel whose every argument varies ends at the wholly general variant.
class Variants {
 public:
  static constexpr size_t fine_bound = 4;
  static constexpr size_t coarse_bound = 12;

  /// The variant that should run arguments of which `known` is true, if it has been added.
  std::optional<size_t> find(std::span<const Assumption> known) const;
  /// Otherwise: what to compile one for.
  Assumptions propose(std::span<const Assumption> known) const;
  /// Records a variant compiled for `assumed`, on meeting arguments of which `known` was true.
  void add(Assumptions assumed, std::span<const Assumption> known);

 private:
  enum class Detail : uint8_t { Fine, Coarse, None };

  Assumption weaken(size_t argument, Assumption known, Detail detail) const;

  std::vector<Assumptions> variants_;
  std::vector<bool> has_varied_;
};

}  // namespace tegula::runtime
