#pragma once

#include <tegula/runtime.h>

#include <array>
#include <bit>
#include <optional>
#include <string>
#include <string_view>

#include "runtime/device.h"

namespace tegula::api {

enum class Option : uint8_t {
  NumWarps,
  NumStages,
  MaxRegisters,
  FpFusion,
  Debug,
  SanitizeOverflow,
  Cooperative,
  Overlapping,
  PlainAbi,
  WavesPerEu,
  MatrixInstruction,
  // Accepted, and without effect.
  NumCtas,
  KPack,
};
inline constexpr std::string_view option_names[] = {"num_warps",
                                                    "num_stages",
                                                    "maxnreg",
                                                    "enable_fp_fusion",
                                                    "debug",
                                                    "sanitize_overflow",
                                                    "launch_cooperative_grid",
                                                    "launch_pdl",
                                                    "plain_abi",
                                                    "waves_per_eu",
                                                    "matrix_instr_nonkdim",
                                                    "num_ctas",
                                                    "kpack"};

std::optional<Option> find_option(std::string_view name);

/// The named arguments that steer a compilation or a launch. Each is a small number, if it was given.
class Options {
 public:
  /// None leaves the option as it is. Throws an `Error` for a value that it cannot have.
  void set(Option option, const tegula_argument& argument);
  std::optional<int> get(Option option) const {
    uint16_t stored = stored_[static_cast<size_t>(option)];
    return stored == 0 ? std::nullopt : std::optional(stored - 1);
  }
  runtime::LaunchMode mode() const { return {get(Option::Cooperative) == 1, get(Option::Overlapping) == 1}; }
  /// For a key.
  auto words() const { return std::bit_cast<std::array<uint64_t, sizeof stored_ / 8>>(stored_); }
  /// As the end of a signature: ", num_warps=8".
  std::string spell() const;

 private:
  std::array<uint16_t, (std::size(option_names) + 3) / 4 * 4> stored_{};  ///< One more than the value, in whole words.
};

}  // namespace tegula::api
