#include <gtest/gtest.h>

#include "ir/rewriter.h"
#include "pass_testing.h"

namespace tegula::testing {
namespace {

using namespace ir;

/// What %r, which the ops define, folds to.
std::string folded(std::string_view ops, std::string_view level = "tile") {
  Function result = Rewriter(function_of(concat(ops, "\n inline_asm %r impure=1 \"\""), level)).run();
  verify(result);
  return expression(result, last_op(result, Opcode::InlineAsm)->operands[0]);
}

TEST(Fold, GathersConstantsOnTheRight) {
  EXPECT_EQ(folded(R"(
    %three: i32 = constant 3
    %ten: i32 = constant 10
    %a: i32 = add %ten, %y
    %b: i32 = sub %x, %three
    %r: i32 = add %b, %a)"),
            "add(add(x, y), 7)");
}

TEST(Fold, DividesByPowersOfTwoOnlyWithoutSign) {
  EXPECT_EQ(folded("%c: i32 = constant 8\n %r: i32 = udiv %x, %c"), "lshr(x, 3)");
  EXPECT_EQ(folded("%c: i32 = constant 8\n %r: i32 = urem %x, %c"), "and(x, 7)");
  EXPECT_EQ(folded("%c: i32 = constant 8\n %r: i32 = sdiv %x, %c"), "sdiv(x, 8)");
}

TEST(Fold, KeepsWhatFloatsCanTellApart) {
  EXPECT_EQ(folded("%c: f32 = constant -0\n %r: f32 = fadd %f, %c"), "f");
  EXPECT_EQ(folded("%c: f32 = constant 0\n %r: f32 = fadd %f, %c"), "fadd(f, 0)");
  EXPECT_EQ(folded("%c: f32 = constant 0\n %r: f32 = fmul %f, %c"), "fmul(f, 0)");
  EXPECT_EQ(folded("%c: f32 = constant 0.5\n %r: f32 = fdiv %f, %c"), concat("fmul(f, ", 0x40000000, ")"));
  EXPECT_EQ(folded("%c: f32 = constant 3\n %r: f32 = fdiv %f, %c"), concat("fdiv(f, ", 0x40400000, ")"));
  EXPECT_EQ(folded("%w: f64 = fcast %f\n %r: f32 = fcast %w"), "f");
  EXPECT_EQ(folded("%h: f16 = fcast %f\n %r: f32 = fcast %h"), "fcast(fcast(f))");
}

constexpr std::string_view row_offsets = R"(
    %i: i32[8] = iota
    %column: i32[8,1] = reshape %i
    %wide: i32[8,4] = broadcast %column axes=[0,1]
    %stride: i32[8,4] = splat %x
    %rows: i32[8,4] = mul %wide, %stride
)";

TEST(Fold, ComputesBeforeBroadcasting) {
  EXPECT_EQ(folded(concat(row_offsets, "%r: i32[8,4] = reshape %rows")), "broadcast(mul(iota, splat(x)))");
}

TEST(Fold, TransposesIndicesForFree) {
  EXPECT_EQ(folded(concat(row_offsets, R"(
    %j: i32[4] = iota
    %columns: i32[8,4] = broadcast %j axes=[1]
    %offsets: i32[8,4] = add %rows, %columns
    %r: i32[4,8] = transpose %offsets axes=[1,0])")),
            "add(broadcast(mul(iota, splat(x))), broadcast(iota))");
}

TEST(Fold, SplitsWhatWasJoined) {
  EXPECT_EQ(folded(R"(
    %i: i32[8] = iota
    %squares: i32[8] = mul %i, %i
    %a: i32[8,1] = reshape %i
    %b: i32[8,1] = reshape %squares
    %joined: i32[8,2] = concat %a, %b axis=1
    %second: i32[8,1] = slice %joined axis=1 offset=1 step=1
    %r: i32[8] = reshape %second)"),
            "mul(iota, iota)");
}

TEST(Fold, LeavesTilesWithLayoutsAlone) {
  Function function = function_of("");
  function.block(Function::body()).ops.pop_back();
  Builder builder(function);
  Type placed(Scalar::I32, {32});
  placed.layout = function.intern({.lanes = {1, 2, 4, 8, 16}});
  Value one = builder.integer(placed, 1);
  EXPECT_EQ(expression(function, builder.add(one, one)), "add(splat(1), splat(1))");
}

TEST(Fold, PacksAndUnpacks) {
  EXPECT_EQ(folded("%a: f16, %b: f16 = unpack %x\n %r: i32 = pack %a, %b", "thread"), "x");
  EXPECT_EQ(folded("%a: f16, %b: f16 = unpack %x\n %r: i32 = pack %b, %a", "thread"), "pack(unpack(x), unpack(x))");
  EXPECT_EQ(folded("%w: i64 = pack %f, %g\n %a: i32, %r: i32 = unpack %w", "thread"), "bitcast(g)");
  EXPECT_EQ(folded("%a: i16 = constant -1\n %b: i16 = constant 2\n %r: i32 = pack %a, %b", "thread"), concat(0x2FFFF));
  EXPECT_EQ(folded("%w: i32 = constant 196607\n %a: i16, %r: i16 = unpack %w", "thread"), "2");
}

TEST(Fold, CastsPairsAtOnce) {
  EXPECT_EQ(folded("%a: bf16 = fcast %f\n %b: bf16 = fcast %g\n %r: i32 = pack %a, %b", "thread"), "pack_cast(f, g)");
  EXPECT_EQ(folded("%a: f8e4m3 = fcast %f\n %b: f8e4m3 = fcast %g\n %r: i32 = pack %a, %b, %b, %a", "thread"),
            "pack(pack_cast(f, g), pack_cast(g, f))");
  EXPECT_EQ(folded("%a: f16 = fcast %f rounding=toward_zero\n %r: i32 = pack %a, %a", "thread"),
            "pack(fcast(f), fcast(f))");
}

TEST(DeadCode, DropsCarriedValuesThatOnlyFeedThemselves) {
  Function function = function_of(R"(
    %unused: i32 = load %p, %true, %x
    %polled: i32 = load %p, %true, %x volatile=1
    %a: i32, %b: i32 = for %n, %x, %y (%i: i32, %u: i32, %v: i32) {
      %next_u: i32 = mul %u, %v
      %next_v: i32 = xor %v, %i
      yield %next_u, %next_v
    }
    store %q, %true, %b)");
  remove_dead_code(function);
  verify(function);
  EXPECT_EQ(print(function), print(function_of(R"(
    %polled: i32 = load %p, %true, %x volatile=1
    %b: i32 = for %n, %y (%i: i32, %v: i32) {
      %next_v: i32 = xor %v, %i
      yield %next_v
    }
    store %q, %true, %b)")));
  EXPECT_EQ(function.position(last_op(function, Opcode::For)->result()), 0);
}

}  // namespace
}  // namespace tegula::testing
