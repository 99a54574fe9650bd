#include "support/special_functions.h"

#include <cmath>
#include <numbers>

namespace tegula::special {
namespace {

using std::numbers::inv_sqrtpi;
using std::numbers::pi;

constexpr double negligible = 1e-17;

/// Newton's method, where `step(x)` is the error at x divided by its slope.
template <typename Step>
double refine(double x, const Step& step) {
  for (int round = 0; round < 20; ++round) {
    double change = step(x);
    x -= change;
    if (std::fabs(change) <= 1e-15 * std::fabs(x)) break;
  }
  return x;
}

}  // namespace

double sinpi(double x) {
  double angle = std::remainder(x, 2);
  if (angle == std::trunc(angle)) return std::copysign(0, x);
  if (std::fabs(angle) > 0.5) angle = std::copysign(1, angle) - angle;
  return std::sin(pi * angle);
}

double cospi(double x) {
  double angle = std::fabs(std::remainder(x, 2));
  return angle < 0.25 ? std::cos(pi * angle) : std::sin(pi * (0.5 - angle));
}

double erfcx(double x) {
  if (!(x > 12)) {
    double square = x * x;
    double grown = std::exp(square) * std::erfc(x);
    return std::isinf(grown) ? grown : std::fma(grown, std::fma(x, x, -square), grown);
  }
  double sum = 0;
  for (double term = 1, odd = 1; std::fabs(term) > negligible; term *= -odd / (2 * x * x), odd += 2) sum += term;
  return sum * inv_sqrtpi / x;
}

double erfinv(double x) {
  if (!(std::fabs(x) < 0.5)) return std::copysign(erfcinv(1 - std::fabs(x)), x);
  return refine(x, [&](double y) { return (std::erf(y) - x) * std::exp(y * y) / (2 * inv_sqrtpi); });
}

double erfcinv(double x) {
  if (!(x > 0 && x < 2)) return x == 0 ? HUGE_VAL : x == 2 ? -HUGE_VAL : NAN;
  if (x >= 1.5) return -erfcinv(2 - x);
  if (x > 0.5) return erfinv(1 - x);
  // The logarithm of erfc is concave and never underflows, so this converges from afar.
  double target = std::log(x);
  return refine(std::sqrt(-target), [&](double y) {
    double scaled = erfcx(y);
    return (target + y * y - std::log(scaled)) * scaled / (2 * inv_sqrtpi);
  });
}

double bessel_i(int order, double x) {
  if (!std::isfinite(x)) return order == 0 ? std::fabs(x) : x;
  double size = std::fabs(x);
  double sum = 0;
  if (size < 30) {
    double term = order == 0 ? 1 : size / 2;
    for (int k = 1; term > sum * negligible; term *= x * x / (4 * k * (k + order)), ++k) sum += term;
  } else {
    double term = 1;
    for (int k = 1; std::fabs(term) > negligible; ++k) {
      sum += term;
      term *= ((2 * k - 1) * (2 * k - 1) - 4 * order) / (8 * k * size);
    }
    double root = std::exp(size / 2);
    sum = sum * (root / std::sqrt(2 * pi) / std::sqrt(size)) * root;
  }
  return order == 0 ? sum : std::copysign(sum, x);
}

}  // namespace tegula::special
