#pragma once

#include <gmock/gmock.h>

#include <tegula/tegula.hpp>

namespace api_testing {

/// The kernel `name` of a file that imports Triton and goes on with `text`.
inline tegula::Kernel kernel_of(std::string_view text, const std::string& name) {
  return tegula::source_from_text("import triton\nimport triton.language as tl\n" + std::string(text), "kernels.py")
      .kernel(name);
}

/// Matches a function that throws such an error.
inline auto fails_with(tegula_error_kind kind, const std::string& text) {
  using namespace testing;
  return Throws<tegula::Error>(
      AllOf(Property(&tegula::Error::kind, kind), Property(&tegula::Error::what, HasSubstr(text))));
}

inline auto is_refused(const std::string& text) { return fails_with(TEGULA_ERROR_ARGUMENT, text); }

inline constexpr std::string_view scale_source = R"(
@triton.jit
def scale(x, out, n, factor=2.0, bias=None, BLOCK: tl.constexpr = 64):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    y = tl.load(x + i, i < n) * factor
    if bias is not None:
        y += tl.load(bias + i, i < n)
    tl.store(out + i, y, i < n)
)";

}  // namespace api_testing
