#include "gpu/prepare/passes.h"

#include <gmock/gmock.h>

#include <cmath>
#include <vector>

#include "interpreter/interpreter.h"
#include "pass_testing.h"
#include "support/error.h"

namespace tegula::testing {
namespace {

using namespace ir;
using ::testing::NanSensitiveFloatEq;
using ::testing::NanSensitiveFloatNear;
using ::testing::Pointwise;
using Floats = std::vector<float>;

/// Ops that load %tile, an f32[3,3] whose padding will hold infinities, and make %out and %mask to store another.
constexpr std::string_view prologue = R"(
    %i: i32[3] = iota
    %rows: i32[3,3] = broadcast %i axes=[0]
    %columns: i32[3,3] = broadcast %i axes=[1]
    %inputs: ptr[3,3] = splat %p
    %input_rows: ptr[3,3] = add_ptr %inputs, %rows scale=12
    %in: ptr[3,3] = add_ptr %input_rows, %columns scale=4
    %outputs: ptr[3,3] = splat %q
    %output_rows: ptr[3,3] = add_ptr %outputs, %rows scale=12
    %out: ptr[3,3] = add_ptr %output_rows, %columns scale=4
    %mask: i1[3,3] = splat %true
    %infinity: f32 = constant inf
    %fill: f32[3,3] = splat %infinity
    %tile: f32[3,3] = load %in, %mask, %fill
)";

Function storing(std::string_view ops) { return function_of(concat(prologue, ops, "\n store %out, %mask, %r")); }

Function prepared(const Function& function) {
  Function result = gpu::pad_to_powers_of_two(gpu::expand_for_gpu(function));
  verify(result);
  return result;
}

/// The output is longer than a tile, to catch stores of padding.
Floats run(const Function& function, const Floats& input) {
  Floats output(16);
  const uint64_t arguments[7] = {reinterpret_cast<uint64_t>(input.data()), reinterpret_cast<uint64_t>(output.data())};
  interpreter::run(function, arguments, {1, 1, 1});
  return output;
}

void expect_unchanged(std::string_view ops, const Floats& input = {1, -2, 3, -4, -5, -6, 7, 8, 9}) {
  Function function = storing(ops);
  EXPECT_THAT(run(prepared(function), input), Pointwise(NanSensitiveFloatEq(), run(function, input))) << ops;
}

TEST(Pad, ReductionsIgnorePadding) {
  for (const char* combine :
       {"fadd %a, %b", "fmul %b, %a", "fmin %a, %b", "fmax %a, %b", "fmax %a, %b propagate_nan=1"}) {
    std::string ops = concat("%reduced: f32[3] = reduce %tile axis=1 (%a: f32, %b: f32) {\n %c: f32 = ", combine,
                             "\n yield %c\n }\n %r: f32[3,3] = broadcast %reduced axes=[0]");
    expect_unchanged(ops);
    expect_unchanged(ops, {NAN, NAN, NAN, 1, NAN, 2, -INFINITY, -INFINITY, -INFINITY});
  }
}

TEST(Pad, ReverseScansKeepTheirOrder) {
  expect_unchanged(R"(%r: f32[3,3], %s: f32[3,3] = scan %tile, %tile reverse=1 (%a: f32, %b: f32, %c: f32, %d: f32) {
      %sum: f32 = fma %a, %d, %c
      %product: f32 = fmul %b, %d
      yield %sum, %product
    })");
}

TEST(Pad, DotsAtomicsAndAssertsIgnorePadding) {
  expect_unchanged("%r: f32[3,3] = dot %tile, %tile, %tile");
  expect_unchanged("%old: f32[3,3] = atomic %out, %mask, %tile combine=fadd\n %r: f32[3,3] = load %out, %mask, %old");
  expect_unchanged(
      "%finite: i1[3,3] = fcmp %tile, %fill compare=lt\n assert %finite \"no\"\n %r: f32[3,3] = fneg %tile");
}

TEST(Pad, HistogramsIgnorePadding) {
  expect_unchanged(R"(
    %one: i32 = constant 1
    %ones: i32[3] = splat %one
    %values: i32[3] = and %i, %ones
    %all: i1[3] = splat %true
    %counts: i32[3] = histogram %values, %all
    %floats: f32[3] = stof %counts
    %r: f32[3,3] = broadcast %floats axes=[0])");
}

TEST(Pad, LeavesLoadsThatFillWithZerosToTheDot) {
  Function function = prepared(storing(R"(
    %zero: f32 = constant 0
    %zeros: f32[3,3] = splat %zero
    %factor: f32[3,3] = load %in, %mask, %zeros
    %r: f32[3,3] = dot %factor, %factor, %zeros)"));
  EXPECT_EQ(last_op(function, Opcode::Select), nullptr);
}

TEST(Pad, RefusesImpureAssembly) {
  EXPECT_THROW(prepared(storing("%r: f32[3,3] = inline_asm %tile impure=1 \"\"")), Error);
}

TEST(Expand, CallsTheLibraryForRemainders) {
  constexpr std::string_view ops = R"(
    %a: f16[3,3] = fcast %tile
    %b: f16[3,3] = transpose %a axes=[1,0]
    %rest: f16[3,3] = frem %a, %b
    %r: f32[3,3] = fcast %rest)";
  expect_unchanged(ops);
  EXPECT_EQ(last_op(prepared(storing(ops)), Opcode::FRem), nullptr);
}

TEST(Expand, SplitsPreciseDotsInThree) {
  Function function = storing("%r: f32[3,3] = dot %tile, %tile, %tile precision=tf32x3");
  Function expanded = prepared(function);
  int dots = 0;
  expanded.walk([&](const Op& op) { dots += op.get<Precision>(Attr::Precision) == Precision::Tf32; });
  EXPECT_EQ(dots, 3);
  for (float last : {0.9F, INFINITY}) {
    Floats input{0.1F, 0.2F, 0.3F, 0.4F, 0.5F, 0.6F, 0.7F, 0.8F, last};
    EXPECT_THAT(run(expanded, input), Pointwise(NanSensitiveFloatNear(1e-6F), run(function, input)));
  }
}

}  // namespace
}  // namespace tegula::testing
