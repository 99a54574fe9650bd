#pragma once

#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "launch/key.h"
#include "runtime/device.h"

namespace tegula::launch {

/// An index into `option_rows`. The rows after these are accepted, and have no effect.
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
  NumCtas,  // No effect either, but bundles store it and the next.
  KPack,
  Architecture,
  Libraries,
};

struct OptionRow {
  enum Kind : uint8_t { Count, Flag, Text, Libraries, Ignored };

  std::string_view name;
  Kind kind = Ignored;
  int usual = 0;
  const char* variable = nullptr;  ///< Of the environment, which replaces `usual`.

  bool is_number() const { return kind <= Flag; }
};
inline constexpr OptionRow option_rows[] = {
    {"num_warps", OptionRow::Count, 4},
    {"num_stages", OptionRow::Count, 3},
    {"maxnreg", OptionRow::Count},
    {"enable_fp_fusion", OptionRow::Flag, 1, "TRITON_DEFAULT_FP_FUSION"},
    {"debug", OptionRow::Flag, 0, "TRITON_DEBUG"},
    {"sanitize_overflow", OptionRow::Flag, 1},
    {"launch_cooperative_grid", OptionRow::Flag},
    {"launch_pdl", OptionRow::Flag},
    {"plain_abi", OptionRow::Flag, 0, "TEGULA_PLAIN_ABI"},
    {"waves_per_eu", OptionRow::Count},
    {"matrix_instr_nonkdim", OptionRow::Count},
    {"num_ctas", OptionRow::Count, 1},
    {"kpack", OptionRow::Count, 1},
    {"arch", OptionRow::Text, 0, "TRITON_OVERRIDE_ARCH"},
    {"extern_libs", OptionRow::Libraries},
    {"warp_size"},
    {"enable_reflect_ftz"},
    {"ptx_version"},
    {"ptx_options"},
    {"instrumentation_mode"},
    {"max_num_imprecise_acc_default"},
    {"default_dot_input_precision"},
    {"allowed_dot_input_precisions"},
    {"supported_fp8_dtypes"},
    {"deprecated_fp8_dot_operand_dtypes"},
    {"num_cpu_threads"},
};

inline const OptionRow& row_of(Option option) { return option_rows[static_cast<size_t>(option)]; }
std::optional<Option> find_option(std::string_view name);
/// Those whose values are counts or flags.
std::vector<Option> number_options();
/// Throws an `Error` that says what the option takes instead of `given`.
[[noreturn]] void refuse_option(Option option, std::string_view given);

/// The named arguments that steer a compilation or a launch.
class Options {
 public:
  /// Of a count or a flag. Throws an `Error` for a value that it cannot have.
  void set(Option option, int64_t number);
  /// Nothing if it was not given.
  std::optional<int> get(Option option) const {
    auto [word, shift, mask] = field_of(option);
    auto stored = static_cast<int>(numbers_[word] >> shift & mask);
    return stored == 0 ? std::nullopt : std::optional(stored - 1);
  }
  /// With a value for every option: what was given, else what the environment says, else the usual one.
  Options settled() const;

  runtime::LaunchMode mode() const { return {get(Option::Cooperative) == 1, get(Option::Overlapping) == 1}; }
  void append_to(Key& key) const;
  /// As the end of a signature: ", num_warps=8".
  std::string spell() const;

  std::string architecture;                                    ///< Another generation's code, such as "sm80".
  std::vector<std::pair<std::string, std::string>> libraries;  ///< The names and paths of bitcode libraries.
  /// From a caller that compiles ahead, and promises every launch the same grid. No launch can name it.
  struct OnlyLaunch {
    ir::Grid grid;
    uint32_t multiprocessors;
  };
  std::optional<OnlyLaunch> only_launch;

 private:
  struct Field {
    int word, shift;
    uint64_t mask;
  };
  /// A count takes 11 bits and a flag 2, and no field straddles the words.
  static constexpr auto fields = [] {
    std::array<Field, static_cast<size_t>(Option::Architecture)> all{};
    for (int index = 0, word = 0, shift = 0; index < all.size(); ++index) {
      int width = option_rows[index].kind == OptionRow::Flag ? 2 : 11;
      if (shift + width > 64) ++word, shift = 0;
      all[index] = {word, std::exchange(shift, shift + width), (uint64_t{1} << width) - 1};
    }
    return all;
  }();
  static Field field_of(Option option) { return fields[static_cast<size_t>(option)]; }

  std::array<uint64_t, fields.back().word + 1> numbers_{};  ///< Each field holds one more than its value.
};

}  // namespace tegula::launch
