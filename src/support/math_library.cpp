#include "support/math_library.h"

#include <bit>
#include <cmath>
#include <numbers>
#include <utility>

#include "support/bits.h"
#include "support/special_functions.h"

namespace tegula {
namespace {

template <typename T>
constexpr char letter_of = std::is_floating_point_v<T> ? (sizeof(T) == 4 ? 'f' : 'd') : (sizeof(T) == 4 ? 'i' : 'l');

template <typename T>
T from_word(uint64_t word) {
  return std::bit_cast<T>(static_cast<std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>>(word));
}

template <auto function, typename = decltype(function)>
struct Adapter;

template <auto function, typename Result, typename... Parameters, bool never_throws>
struct Adapter<function, Result (*)(Parameters...) noexcept(never_throws)> {
  static_assert(sizeof(Result) >= 4);
  static constexpr char signature[] = {letter_of<Result>, letter_of<Parameters>..., '\0'};

  static uint64_t apply(const uint64_t* arguments) {
    Result result = [&]<size_t... index>(std::index_sequence<index...>) {
      return function(from_word<Parameters>(arguments[index])...);
    }(std::index_sequence_for<Parameters...>());
    return std::bit_cast<std::conditional_t<sizeof(Result) == 4, uint32_t, uint64_t>>(result);
  }
};

template <auto function>
MathFunction entry(std::string_view name) {
  return {name, Adapter<function>::signature, reinterpret_cast<void (*)()>(function), Adapter<function>::apply};
}

int64_t saturated(double whole) {
  if (whole >= 0x1p63) return INT64_MAX;
  return whole > -0x1p63 ? static_cast<int64_t>(whole) : INT64_MIN;
}

uint64_t reversed(uint64_t bits, int width) {
  uint64_t result = 0;
  for (int bit = 0; bit < width; ++bit) result = result << 1 | (bits >> bit & 1);
  return result;
}

uint32_t permuted_bytes(uint32_t low, uint32_t high, uint32_t selectors) {
  uint64_t bytes = uint64_t{high} << 32 | low;
  uint32_t result = 0;
  for (int i = 0; i < 4; ++i) result |= (bytes >> 8 * (selectors >> 4 * i & 7) & 0xFF) << 8 * i;
  return result;
}

double norm(double a, double b, double c, double d = 0) { return std::hypot(std::hypot(a, b), std::hypot(c, d)); }

/// `lgamma` itself writes a global variable, and kernels call from many threads.
double log_gamma(double x) {
  int sign = 0;
  return lgamma_r(x, &sign);
}

using std::numbers::sqrt2;

// clang-format off
#define FUNCTION(name, Result, parameters, value) entry<+[] parameters { return static_cast<Result>(value); }>(name)
#define AS_REAL(name, Type, Result, parameters, value) [] { using Real = Type; return FUNCTION(name, Result, parameters, value); }()
/// The float and the double version, as `Real`.
#define BOTH(name, Result, parameters, value) AS_REAL(name "f", float, Result, parameters, value), AS_REAL(name, double, Result, parameters, value)
#define UNARY(name, value) BOTH(name, Real, (Real x), value)
#define BINARY(name, value) BOTH(name, Real, (Real x, Real y), value)
#define STANDARD_UNARY(name) UNARY(#name, std::name(x))
#define STANDARD_BINARY(name) BINARY(#name, std::name(x, y))
#define FAST(name, value) FUNCTION("fast_" name "f", float, (float x), value)

const auto& all_functions() {
  static const MathFunction table[] = {
      STANDARD_UNARY(acos), STANDARD_UNARY(acosh), STANDARD_UNARY(asin), STANDARD_UNARY(asinh), STANDARD_UNARY(atan),
      STANDARD_UNARY(atanh), STANDARD_UNARY(cbrt), STANDARD_UNARY(ceil), STANDARD_UNARY(cos), STANDARD_UNARY(cosh),
      STANDARD_UNARY(erf), STANDARD_UNARY(erfc), STANDARD_UNARY(exp), STANDARD_UNARY(exp2), STANDARD_UNARY(expm1),
      STANDARD_UNARY(fabs), STANDARD_UNARY(floor), STANDARD_UNARY(log), STANDARD_UNARY(log10), STANDARD_UNARY(log1p),
      STANDARD_UNARY(log2), STANDARD_UNARY(logb), STANDARD_UNARY(nearbyint), STANDARD_UNARY(rint),
      STANDARD_UNARY(round), STANDARD_UNARY(sin), STANDARD_UNARY(sinh), STANDARD_UNARY(sqrt), STANDARD_UNARY(tan),
      STANDARD_UNARY(tanh), STANDARD_UNARY(tgamma), STANDARD_UNARY(trunc),
      STANDARD_BINARY(atan2), STANDARD_BINARY(copysign), STANDARD_BINARY(fdim), STANDARD_BINARY(fmax),
      STANDARD_BINARY(fmin), STANDARD_BINARY(fmod), STANDARD_BINARY(hypot), STANDARD_BINARY(nextafter),
      STANDARD_BINARY(pow), STANDARD_BINARY(remainder),

      UNARY("j0", ::j0(x)), UNARY("j1", ::j1(x)), UNARY("y0", ::y0(x)), UNARY("y1", ::y1(x)),
      BOTH("jn", Real, (int32_t n, Real x), n < 0 ? NAN : ::jn(n, x)),
      BOTH("yn", Real, (int32_t n, Real x), n < 0 ? NAN : ::yn(n, x)),
      UNARY("cyl_bessel_i0", special::bessel_i(0, x)),
      UNARY("cyl_bessel_i1", special::bessel_i(1, x)),
      UNARY("sinpi", special::sinpi(x)),
      UNARY("cospi", special::cospi(x)),
      UNARY("erfinv", special::erfinv(x)),
      UNARY("erfcinv", special::erfcinv(x)),
      UNARY("erfcx", special::erfcx(x)),
      UNARY("normcdf", std::erfc(-x / sqrt2) / 2),
      UNARY("normcdfinv", -sqrt2 * special::erfcinv(2.0 * x)),
      UNARY("lgamma", log_gamma(x)),
      UNARY("exp10", std::pow(Real{10}, x)),
      UNARY("rsqrt", 1 / std::sqrt(double{x})),
      UNARY("rcbrt", 1 / std::cbrt(double{x})),
      BINARY("rhypot", 1 / std::hypot(double{x}, double{y})),
      BOTH("norm3d", Real, (Real x, Real y, Real z), norm(x, y, z)),
      BOTH("rnorm3d", Real, (Real x, Real y, Real z), 1 / norm(x, y, z)),
      BOTH("norm4d", Real, (Real x, Real y, Real z, Real w), norm(x, y, z, w)),
      BOTH("rnorm4d", Real, (Real x, Real y, Real z, Real w), 1 / norm(x, y, z, w)),
      BOTH("fma", Real, (Real x, Real y, Real z), std::fma(x, y, z)),
      BOTH("powi", Real, (Real x, int32_t n), std::pow(double{x}, n)),
      BOTH("ldexp", Real, (Real x, int32_t n), std::ldexp(x, n)),
      BOTH("scalbn", Real, (Real x, int32_t n), std::scalbn(x, n)),
      BOTH("ilogb", int32_t, (Real x), x == 0 || std::isnan(x) ? INT32_MIN : std::ilogb(x)),
      BOTH("llrint", int64_t, (Real x), saturated(std::rint(x))),
      BOTH("llround", int64_t, (Real x), saturated(std::round(x))),

      FAST("sin", std::sin(x)), FAST("cos", std::cos(x)), FAST("tan", std::tan(x)), FAST("tanh", std::tanh(x)),
      FAST("exp", std::exp(x)), FAST("exp10", std::pow(10.0F, x)),
      FAST("log", std::log(x)), FAST("log2", std::log2(x)), FAST("log10", std::log10(x)),
      FUNCTION("fast_powf", float, (float x, float y), std::pow(x, y)),
      FUNCTION("fast_fdividef", float, (float x, float y), x / y),
      FUNCTION("frsqrt_rn", float, (float x), 1 / std::sqrt(double{x})),
      FUNCTION("saturatef", float, (float x), x > 0 ? std::fmin(x, 1.0F) : 0),
      FUNCTION("rcp64h", double, (double x), std::bit_cast<double>(std::bit_cast<uint64_t>(1 / x) >> 32 << 32)),

      FUNCTION("isnanf", int32_t, (float x), std::isnan(x)),
      FUNCTION("isnand", int32_t, (double x), std::isnan(x)),
      FUNCTION("isinff", int32_t, (float x), std::isinf(x)),
      FUNCTION("isinfd", int32_t, (double x), std::isinf(x)),
      FUNCTION("finitef", int32_t, (float x), std::isfinite(x)),
      FUNCTION("isfinited", int32_t, (double x), std::isfinite(x)),
      FUNCTION("signbitf", int32_t, (float x), std::signbit(x)),
      FUNCTION("signbitd", int32_t, (double x), std::signbit(x)),

      FUNCTION("brev", uint32_t, (uint32_t x), reversed(x, 32)),
      FUNCTION("brevll", uint64_t, (uint64_t x), reversed(x, 64)),
      FUNCTION("ffs", int32_t, (uint32_t x), x == 0 ? 0 : std::countr_zero(x) + 1),
      FUNCTION("ffsll", int32_t, (uint64_t x), x == 0 ? 0 : std::countr_zero(x) + 1),
      FUNCTION("byte_perm", uint32_t, (uint32_t x, uint32_t y, uint32_t z), permuted_bytes(x, y, z)),
      FUNCTION("mulhi", int32_t, (int32_t x, int32_t y), int64_t{x} * y >> 32),
      FUNCTION("mul64hi", int64_t, (int64_t x, int64_t y), __int128_t{x} * y >> 64),
      FUNCTION("mul24", int32_t, (uint32_t x, uint32_t y), sign_extend(x, 24) * sign_extend(y, 24)),
      FUNCTION("umul24", uint32_t, (uint32_t x, uint32_t y), low_bits(x, 24) * low_bits(y, 24)),
      FUNCTION("sad", uint32_t, (int32_t x, int32_t y, uint32_t z), std::abs(int64_t{x} - y) + z),
      FUNCTION("usad", uint32_t, (uint32_t x, uint32_t y, uint32_t z), std::abs(int64_t{x} - y) + z),
      FUNCTION("hadd", int32_t, (int32_t x, int32_t y), (int64_t{x} + y) >> 1),
      FUNCTION("uhadd", uint32_t, (uint32_t x, uint32_t y), (int64_t{x} + y) >> 1),
      FUNCTION("rhadd", int32_t, (int32_t x, int32_t y), (int64_t{x} + y + 1) >> 1),
      FUNCTION("urhadd", uint32_t, (uint32_t x, uint32_t y), (int64_t{x} + y + 1) >> 1),
  };
  return table;
}
// clang-format on

}  // namespace

const MathFunction* find_math_function(std::string_view name) {
  constexpr std::string_view prefix = "__nv_";
  if (!name.starts_with(prefix)) return nullptr;
  name.remove_prefix(prefix.size());
  for (const MathFunction& function : all_functions())
    if (function.name == name) return &function;
  return nullptr;
}

}  // namespace tegula
