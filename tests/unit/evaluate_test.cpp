#include "ir/evaluate.h"

#include <gtest/gtest.h>

#include <cmath>

#include "ir/float_formats.h"
#include "support/math_library.h"

namespace tegula::ir {
namespace {

using enum Scalar;

uint64_t apply(Opcode code, Scalar operand, Scalar result, std::initializer_list<uint64_t> words,
               Attributes attributes = {}) {
  SmallVector<const uint64_t*> operands;
  for (const uint64_t& word : words) operands.push_back(&word);
  uint64_t answer = 0;
  evaluate({.code = code, .attributes = attributes}, operand, result, operands, &answer, 1);
  return answer;
}

uint64_t f32(double number) { return encode_float(F32, number); }
uint64_t f64(double number) { return encode_float(F64, number); }

TEST(FloatFormats, KnowTheirLimits) {
  EXPECT_EQ(decode_float(F8E4M3, 0x7E), 448);
  EXPECT_EQ(decode_float(F8E5M2, 0x7B), 57344);
  EXPECT_EQ(decode_float(F8E4M3Fnuz, 0x7F), 240);
  EXPECT_EQ(decode_float(F8E5M2Fnuz, 0x01), 0x1p-17);
  EXPECT_EQ(decode_float(F16, 0x0001), 0x1p-24);
  EXPECT_EQ(decode_float(BF16, 0xC0A0), -5);
  EXPECT_TRUE(std::isnan(decode_float(F8E4M3Fnuz, 0x80)));
  EXPECT_EQ(encode_float(F8E5M2, -HUGE_VAL), 0xFB);
  EXPECT_EQ(encode_float(F16, 65520), 0x7C00);
  EXPECT_EQ(encode_float(F16, 1e9, Rounding::TowardZero), 0x7BFF);
}

TEST(FloatFormats, RoundRightBetweenEveryTwoNeighbours) {
  for (Scalar format : {F8E4M3, F8E5M2, F8E4M3Fnuz, F8E5M2Fnuz, F16, BF16}) {
    uint64_t sign = uint64_t{1} << (bit_width(format) - 1);
    for (uint64_t low = 0, high = 1; std::isfinite(decode_float(format, high)); ++low, ++high) {
      double middle = (decode_float(format, low) + decode_float(format, high)) / 2;
      ASSERT_EQ(encode_float(format, decode_float(format, high)), high);
      ASSERT_EQ(decode_float(format, high | sign), -decode_float(format, high));
      ASSERT_EQ(encode_float(format, middle), low % 2 == 0 ? low : high);
      ASSERT_EQ(encode_float(format, std::nextafter(middle, 0)), low);
      ASSERT_EQ(encode_float(format, std::nextafter(middle, HUGE_VAL)), high);
      ASSERT_EQ(encode_float(format, middle, Rounding::TowardZero), low);
      ASSERT_EQ(encode_float(format, middle, Rounding::Up), high);
      ASSERT_EQ(encode_float(format, -middle, Rounding::Down), high | sign);
    }
  }
}

TEST(Evaluate, WrapsIntegersAndNeverTraps) {
  constexpr uint64_t least = uint64_t{1} << 63;
  EXPECT_EQ(apply(Opcode::SDiv, I64, I64, {least, ~uint64_t{0}}), least);
  EXPECT_EQ(apply(Opcode::SRem, I64, I64, {least, ~uint64_t{0}}), 0);
  EXPECT_EQ(apply(Opcode::SRem, I8, I8, {0xF9, 4}), 0xFD);
  EXPECT_EQ(apply(Opcode::Shl, I32, I32, {1, 32}), 0);
  EXPECT_EQ(apply(Opcode::AShr, I16, I16, {0x8000, 0xFFFF}), 0xFFFF);
  EXPECT_EQ(apply(Opcode::UMulHigh, I64, I64, {least, 6}), 3);
  EXPECT_EQ(apply(Opcode::LeadingZeros, I16, I16, {0}), 16);
  EXPECT_EQ(apply(Opcode::AddPtr, I32, Ptr, {100, 0xFFFFFFFF}, {{Attr::Scale, 4}}), 96);
}

TEST(Evaluate, RoundsOnce) {
  // Both lie just above a tie of the narrow format, by less than a double can tell.
  EXPECT_EQ(apply(Opcode::UToF, I64, F32, {(uint64_t{1} << 60) + (uint64_t{1} << 36) + 1}), f32(0x1.000002p60));
  auto bf16 = [](double number) { return encode_float(BF16, number); };
  EXPECT_EQ(apply(Opcode::Fma, BF16, BF16, {bf16(7), bf16(37), bf16(-0x1p-100)}), bf16(258));
}

TEST(Evaluate, RoundsInTheDirectionAsked) {
  Attributes up{{Attr::Precise, true}, {Attr::Rounding, Rounding::Up}};
  EXPECT_EQ(apply(Opcode::FAdd, F32, F32, {f32(1), f32(1e-30)}, up), f32(1) + 1);
  EXPECT_EQ(apply(Opcode::FAdd, F64, F64, {f64(1), f64(1e-30)}, up), f64(1) + 1);
  EXPECT_EQ(apply(Opcode::FAdd, F32, F32, {f32(1), f32(1e-30)}), f32(1));
  EXPECT_EQ(apply(Opcode::Round, F32, F32, {f32(-2.5)}, {{Attr::Rounding, Rounding::Down}}), f32(-3));
  EXPECT_EQ(apply(Opcode::Round, F32, F32, {f32(-2.5)}), f32(-2));
}

TEST(Evaluate, SaturatesFloatsToIntegers) {
  EXPECT_EQ(apply(Opcode::FToS, F32, I32, {f32(3e9)}), 0x7FFFFFFF);
  EXPECT_EQ(apply(Opcode::FToS, F32, I32, {f32(-3e9)}), 0x80000000);
  EXPECT_EQ(apply(Opcode::FToS, F32, I32, {f32(-1.9)}), 0xFFFFFFFF);
  EXPECT_EQ(apply(Opcode::FToU, F64, I64, {f64(-5)}), 0);
  EXPECT_EQ(apply(Opcode::FToU, F64, I64, {f64(1e30)}), ~uint64_t{0});
}

TEST(MathLibrary, HasTheFunctionsThatLibmLacks) {
  struct Case {
    std::string_view name;
    double argument;
    double expected;
  };
  for (auto [name, argument, expected] : {Case{"__nv_erfinv", std::erf(0.25), 0.25},
                                          {"__nv_erfinv", std::erf(-1.5), -1.5},
                                          {"__nv_erfcinv", std::erfc(20), 20},
                                          {"__nv_erfcx", 20, std::exp(400) * std::erfc(20)},
                                          {"__nv_normcdfinv", 0.975, 1.959963984540054},
                                          {"__nv_cyl_bessel_i0", 3, std::cyl_bessel_i(0, 3)},
                                          {"__nv_cyl_bessel_i1", -40, -std::cyl_bessel_i(1, 40)},
                                          {"__nv_sinpi", 1e15 + 1.5, -1},
                                          {"__nv_cospi", 2.5, 0}}) {
    uint64_t word = f64(argument);
    EXPECT_NEAR(decode_float(F64, find_math_function(name)->apply(&word)), expected, 1e-13 * std::fabs(expected))
        << name;
  }
  EXPECT_EQ(find_math_function("__nv_ldexpf")->signature, "ffi");
  EXPECT_EQ(find_math_function("__nv_unknown"), nullptr);
}

}  // namespace
}  // namespace tegula::ir
