// Every element-wise op, in every type and rounding, as vector and as scalar code on each instruction set.

#include <cmath>
#include <cstring>
#include <random>

#include "cpu_emulator.h"
#include "cpu_harness.h"
#include "ir/float_formats.h"
#include "support/bits.h"

namespace tegula::cpu {
namespace {

using ir::Attr;
using ir::Opcode;
using ir::Scalar;
using ir::Value;

constexpr Scalar integers[] = {Scalar::I1, Scalar::I8, Scalar::I16, Scalar::I32, Scalar::I64};
constexpr Scalar floats[] = {Scalar::F16, Scalar::BF16, Scalar::F32, Scalar::F64};
constexpr Scalar all_floats[] = {Scalar::F8E4M3, Scalar::F8E5M2, Scalar::F8E4M3Fnuz, Scalar::F8E5M2Fnuz,
                                 Scalar::F16,    Scalar::BF16,   Scalar::F32,        Scalar::F64};
constexpr int samples = 2048, column_bytes = 8 * samples, max_operands = 3;

struct Case {
  Opcode code;
  int operands;
  Scalar result;
  ir::Attributes attributes;
};

uint64_t sample(Scalar type, std::mt19937_64& random) {
  int width = bit_width(type);
  uint64_t bits = random();
  switch (random() % 4) {
    case 0: return low_bits(bits, width);
    case 1: return low_bits(bits << random() % width, width);  // Often half way between two narrower floats.
    case 2: return low_bits((uint64_t{1} << random() % width) + random() % 5 - 2, width);
    default: break;
  }
  constexpr double edges[] = {0,      1,      0.5,    2.5,    448,     65504,    65520,
                              0x1p31, 0x1p32, 0x1p63, 0x1p64, 0x1p-24, INFINITY, NAN};
  if (!is_float(type)) return low_bits(sign_extend(bits, 1 + static_cast<int>(random() % width)), width);
  double magnitude = bits % 3 == 0 ? edges[random() % std::size(edges)]
                                   : std::ldexp(static_cast<double>(bits >> 11), -80 + static_cast<int>(random() % 45));
  return ir::encode_float(type, random() % 2 == 0 ? magnitude : -magnitude);
}

uint64_t element(const std::vector<uint8_t>& memory, size_t column, Scalar type, size_t index) {
  uint64_t bits = 0;
  std::memcpy(&bits, &memory[column * column_bytes + index * byte_width(type)], byte_width(type));
  return bits;
}

bool agrees(const Case& test, std::span<const uint64_t> in, uint64_t got, uint64_t expected) {
  bool divides = test.code >= Opcode::SDiv && test.code <= Opcode::URem;
  if (got == expected || (divides && in[1] == 0)) return true;
  if (!is_float(test.result)) return false;
  double ours = ir::decode_float(test.result, got), theirs = ir::decode_float(test.result, expected);
  if (std::isnan(ours) || std::isnan(theirs)) return std::isnan(ours) && std::isnan(theirs);
  if (test.code == Opcode::FMin || test.code == Opcode::FMax) return ours == theirs;
  bool is_exponential = test.code == Opcode::Exp || test.code == Opcode::Exp2;
  if (is_exponential && theirs <= 0x1p-126 && ours == 0) return true;
  return (is_exponential || test.code == Opcode::Rsqrt) && std::abs(static_cast<int64_t>(got - expected)) <= 1;
}

Value compute(TestKernel& kernel, const Case& test, const ir::Values& inputs) {
  ir::Values operands(std::span(inputs.data(), test.operands));
  Value result =
      kernel.builder.create(test.code, operands, kernel.builder.type(inputs[0]).with(test.result), test.attributes);
  return test.result == Scalar::I1 ? kernel.builder.resize(result, Scalar::I8, false) : result;
}

/// Each program computes `extent` samples of every case; an extent of 1 gives scalar code.
void check(Scalar type, const std::vector<Case>& cases, int32_t extent, const NeonEmulator* emulator = nullptr) {
  TestKernel kernel;
  ir::Builder& builder = kernel.builder;
  Value first = builder.apply_constant(Opcode::Mul, builder.create(Opcode::ProgramId, {}, Scalar::I32), extent);
  auto column = [&](size_t number, Scalar of) {
    Value index = kernel.indices({extent}, static_cast<int64_t>(number) * column_bytes / byte_width(of));
    return kernel.pointers(builder.add(index, builder.splat(first, {extent})), of);
  };
  ir::Values inputs;
  for (size_t i = 0; i < max_operands; ++i) {
    ir::Type stored(type == Scalar::I1 ? Scalar::I8 : type, {extent});
    Value loaded = builder.apply(Opcode::Load, {column(i, type), kernel.all({extent}), builder.constant(stored, 0)});
    inputs.push_back(type == Scalar::I1 ? builder.resize(loaded, type) : loaded);
  }
  for (size_t i = 0; i < cases.size(); ++i)
    builder.emit(Opcode::Store,
                 {column(max_operands + i, cases[i].result), kernel.all({extent}), compute(kernel, cases[i], inputs)});
  const ir::Function& function = kernel.finish();

  std::mt19937_64 random(1);
  std::vector<uint8_t> memory((max_operands + cases.size()) * column_bytes);
  for (size_t i = 0; i < size_t{max_operands} * samples; ++i) {
    uint64_t bits = sample(type, random);
    std::memcpy(&memory[i / samples * column_bytes + i % samples * byte_width(type)], &bits, byte_width(type));
  }
  ir::Grid grid{static_cast<uint32_t>(samples / extent), 1, 1};
  std::vector<uint8_t> expected = interpreted(function, memory, 0, grid);
  for (const Target& target : emulator ? std::vector{target_named("neon")} : runnable_targets()) {
    std::vector<uint8_t> got = emulator ? emulator->run(function, memory, 0, samples / extent)
                                        : executed(Executable(compile(function, target)), memory, 0, grid);
    ASSERT_EQ(got.size(), memory.size());
    for (size_t i = 0; i < cases.size(); ++i) {
      const Case& test = cases[i];
      for (size_t at = 0; at < samples; ++at) {
        uint64_t in[] = {element(memory, 0, type, at), element(memory, 1, type, at), element(memory, 2, type, at)};
        uint64_t ours = element(got, max_operands + i, test.result, at),
                 theirs = element(expected, max_operands + i, test.result, at);
        if (agrees(test, in, ours, theirs)) continue;
        ADD_FAILURE() << concat(info(test.code).text, " (case ", i, ") of ", type, " to ", test.result, " on ",
                                target.name, ", extent ", extent)
                      << std::hex << ": " << in[0] << ' ' << in[1] << ' ' << in[2] << " gave " << ours << ", not "
                      << theirs;
        break;
      }
    }
  }
}

void check(Scalar type, const std::vector<Case>& cases) {
  for (int32_t extent : {1, 16}) check(type, cases, extent);
}

TEST(CpuArithmetic, Integers) {
  for (Scalar type : integers) {
    std::vector<Case> cases;
    for (auto code = static_cast<int>(Opcode::Add); code <= static_cast<int>(Opcode::LeadingZeros); ++code)
      cases.push_back({static_cast<Opcode>(code), code < static_cast<int>(Opcode::PopCount) ? 2 : 1, type});
    for (int how = 0; how < 10; ++how) cases.push_back({Opcode::ICmp, 2, Scalar::I1, {{Attr::Compare, how}}});
    for (Scalar other : integers) {
      if (other < type) cases.push_back({Opcode::Trunc, 1, other});
      if (other > type) cases.insert(cases.end(), {{Opcode::SExt, 1, other}, {Opcode::ZExt, 1, other}});
    }
    check(type, cases);
  }
}

TEST(CpuArithmetic, Floats) {
  for (Scalar type : floats) {
    std::vector<Case> cases{{Opcode::FRem, 2, type}, {Opcode::FNeg, 1, type}, {Opcode::FAbs, 1, type}};
    for (int rounding = 0; rounding < 4; ++rounding) {
      ir::Attributes precise{{Attr::Precise, 1}, {Attr::Rounding, rounding}};
      for (Opcode code : {Opcode::FAdd, Opcode::FSub, Opcode::FMul, Opcode::FDiv})
        cases.push_back({code, 2, type, precise});
      cases.push_back({Opcode::Fma, 3, type, {{Attr::Rounding, rounding}}});
      cases.push_back({Opcode::Round, 1, type, {{Attr::Rounding, rounding}}});
      if (type >= Scalar::F32) cases.push_back({Opcode::Sqrt, 1, type, precise});
    }
    for (Opcode code : {Opcode::FMin, Opcode::FMax})
      for (int propagates : {0, 1}) cases.push_back({code, 2, type, {{Attr::PropagateNan, propagates}}});
    for (int how = 0; how < 6; ++how) cases.push_back({Opcode::FCmp, 2, Scalar::I1, {{Attr::Compare, how}}});
    for (Opcode code : {Opcode::FToS, Opcode::FToU})
      for (Scalar result : {Scalar::I32, Scalar::I64}) cases.push_back({code, 1, result});
    if (type >= Scalar::F32) cases.push_back({Opcode::Rsqrt, 1, type});
    if (type == Scalar::F32) cases.insert(cases.end(), {{Opcode::Exp, 1, type}, {Opcode::Exp2, 1, type}});
    check(type, cases);
  }
}

TEST(CpuArithmetic, CastsBetweenFloats) {
  for (Scalar type : all_floats) {
    std::vector<Case> cases;
    for (Scalar result : all_floats)
      for (int rounding = 0; rounding < (type >= Scalar::F32 ? 4 : 1) && result != type; ++rounding)
        cases.push_back({Opcode::FCast, 1, result, {{Attr::Rounding, rounding}}});
    check(type, cases);
  }
}

TEST(CpuArithmetic, IntegersToFloats) {
  for (Scalar type : integers) {
    std::vector<Case> cases;
    for (Scalar result : floats)
      for (Opcode code : {Opcode::SToF, Opcode::UToF})
        for (int rounding = 0; rounding < (type >= Scalar::I32 ? 4 : 1); ++rounding)
          cases.push_back({code, 1, result, {{Attr::Rounding, rounding}}});
    check(type, cases);
  }
}

TEST(CpuArithmetic, FloatsOnEmulatedNeon) {
  NeonEmulator emulator;
  if (!emulator.is_available()) GTEST_SKIP() << "needs clang, lld and qemu-aarch64";
  for (Scalar type : {Scalar::F16, Scalar::F32}) {
    std::vector<Case> cases{{Opcode::FDiv, 2, type},
                            {Opcode::Fma, 3, type},
                            {Opcode::FMax, 2, type},
                            {Opcode::Round, 1, type},
                            {Opcode::FToS, 1, Scalar::I32}};
    if (type == Scalar::F32) cases.insert(cases.end(), {{Opcode::Exp, 1, type}, {Opcode::Exp2, 1, type}});
    for (Scalar result : all_floats)
      if (result != type) cases.push_back({Opcode::FCast, 1, result});
    check(type, cases, 16, &emulator);
  }
}

TEST(CpuArithmetic, ExponentialsStayWithinTheirStatedError) {
  constexpr int32_t extent = 1 << 18;
  for (Opcode code : {Opcode::Exp2, Opcode::Exp}) {
    TestKernel kernel;
    kernel.store(kernel.builder.apply(code, {kernel.load({Scalar::F32, {extent}}, 0)}), 0);
    const ir::Function& function = kernel.finish();
    double scale = code == Opcode::Exp2 ? 1 : std::log(2.0);
    std::vector<float> x(extent);
    for (int i = 0; i < extent; ++i) x[i] = static_cast<float>((-125.999 + 253.998 * i / extent) * scale);
    for (const Target& target : runnable_targets()) {
      std::vector<float> y = executed(Executable(compile(function, target)), x);
      double worst = 0;
      for (int i = 0; i < extent; ++i) {
        double exact = code == Opcode::Exp2 ? std::exp2(double{x[i]}) : std::exp(double{x[i]});
        worst = std::max(worst, std::abs(y[i] - exact) / std::ldexp(1, std::ilogb(exact) - 23));
      }
      RecordProperty(concat(info(code).text, "_ulps_", target.name), std::to_string(worst));
      EXPECT_LT(worst, target.has_fma ? 1.1 : 1.4) << info(code).text << " on " << target.name;
    }
  }
}

}  // namespace
}  // namespace tegula::cpu
