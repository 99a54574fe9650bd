#include <gtest/gtest.h>

#include "pass_testing.h"
#include "passes/passes.h"

namespace tegula::testing {
namespace {

using namespace ir;

Function optimized(std::string_view ops) {
  return passes::optimize(function_of(ops), [](std::string_view, const Function& result) { verify(result); });
}
std::string stored(const Function& function, size_t operand = 2) {
  return expression(function, last_op(function, Opcode::Store)->operands[operand]);
}

TEST(Optimize, UsesAssumptionsAndKeepsThem) {
  Function function = optimized(R"(
    %zero: i32 = constant 0
    %eight: i32 = constant 8
    %natural: i1 = icmp %x, %zero compare=ge
    assume %natural
    %clamped: i32 = smax %x, %zero
    %r: i32 = if %natural {
      %quotient: i32 = sdiv %clamped, %eight
      yield %quotient
    } {
      yield %y
    }
    store %p, %true, %r)");
  EXPECT_EQ(stored(function), "lshr(x, 3)");
  EXPECT_EQ(expression(function, last_op(function, Opcode::Assume)->operands[0]), "icmp(x, 0)");
}

TEST(Optimize, RemovesTrivialLoopsAndSteadyValues) {
  auto result_after = [](std::string_view count) {
    return stored(optimized(concat(R"(
    %zero: i32 = constant 0
    %one: i32 = constant 1
    %a: i32, %b: i32 = for )",
                                   count, R"(, %x, %y (%i: i32, %u: i32, %v: i32) {
      %next: i32 = mul %u, %v
      yield %next, %v
    }
    %r: i32 = xor %a, %b
    store %p, %true, %r)")));
  };
  EXPECT_EQ(result_after("%zero"), "xor(x, y)");
  EXPECT_EQ(result_after("%one"), "xor(mul(x, y), y)");
  EXPECT_EQ(result_after("%n"), "xor(for(n, x), y)");
}

TEST(FuseProducts, AccumulatesInTheDot) {
  auto sum_with = [](std::string_view attributes) {
    return stored(passes::fuse_products(function_of(concat(R"(
    %zero: f32 = constant 0
    %zeros: f32[16,16] = splat %zero
    %a: f32[16,16] = splat %f
    %sum: f32[16,16] = splat %g
    %product: f32[16,16] = dot %a, %a, %zeros )",
                                                           attributes, R"(
    %r: f32[16,16] = fadd %sum, %product
    %pointer: ptr[16,16] = splat %p
    %mask: i1[16,16] = splat %true
    store %pointer, %mask, %r)")),
                                        {}));
  };
  EXPECT_EQ(sum_with(""), "dot(splat(f), splat(f), splat(g))");
  EXPECT_EQ(sum_with("imprecise_sums=32"), "fadd(splat(g), dot(splat(f), splat(f), splat(0)))");
}

TEST(Optimize, MakesCarriedPointersFunctionsOfTheIndex) {
  Function function = optimized(R"(
    %start: ptr[8] = splat %p
    %mask: i1[8] = splat %true
    %values: i32[8] = iota
    %end: ptr[8] = for %n, %start (%i: i32, %pointer: ptr[8]) {
      store %pointer, %mask, %values
      %stride: i32 = mul %x, %y
      %strides: i32[8] = splat %stride
      %next: ptr[8] = add_ptr %pointer, %strides scale=4
      yield %next
    })");
  EXPECT_EQ(stored(function, 0), "splat(add_ptr(p, mul(sext($0), sext(mul(x, y)))))");
  EXPECT_TRUE(last_op(function, Opcode::For)->results.empty());
}

TEST(Optimize, ClosesRecurrencesOfNestedLoops) {
  Function function = optimized(R"(
    %end: i32 = for %n, %x (%i: i32, %outer: i32) {
      %row: i32 = for %y, %outer (%j: i32, %inner: i32) {
        store %p, %true, %inner
        %next: i32 = add %inner, %n
        yield %next
      }
      yield %row
    })");
  function.walk([](const Op& op) { EXPECT_TRUE(op.code != Opcode::For || op.results.empty()); });
}

TEST(Optimize, HoistsWorkButNotLoadsOrEnlargements) {
  Function function = optimized(R"(
    for %n (%i: i32) {
      %loaded: i32 = load %p, %true, %x
      %j: i32[8] = iota
      %xs: i32[8] = splat %x
      %rows: i32[8] = mul %j, %xs
      %wide: i32[8,8] = broadcast %rows axes=[0]
      %factor: i32[8,8] = splat %loaded
      %r: i32[8,8] = xor %wide, %factor
      %pointer: ptr[8,8] = splat %q
      %mask: i1[8,8] = splat %true
      store %pointer, %mask, %r
      yield
    })");
  EXPECT_EQ(last_op(function, Opcode::Mul)->block, Function::body());
  EXPECT_NE(last_op(function, Opcode::Load)->block, Function::body());
  EXPECT_NE(last_op(function, Opcode::Splat)->block, Function::body());
}

}  // namespace
}  // namespace tegula::testing
