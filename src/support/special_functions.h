#pragma once

/// The functions of libdevice that C's math library lacks.
namespace tegula::special {

double sinpi(double x);
double cospi(double x);
double erfinv(double x);
double erfcinv(double x);
/// exp(x * x) * erfc(x), without their overflow and underflow.
double erfcx(double x);
/// The modified Bessel function of the first kind, of order 0 or 1.
double bessel_i(int order, double x);

}  // namespace tegula::special
