#include <gtest/gtest.h>

#include "analysis/dependences.h"
#include "analysis/effects.h"
#include "analysis/facts.h"
#include "pass_testing.h"

namespace tegula::testing {
namespace {

using namespace ir;
using analysis::ParameterEffects;

/// The width of a load of f32 from %p at %index under %mask, which the ops make from %offsets = 128 * %y + iota.
int64_t width(std::string_view ops) {
  Function function = function_of(concat(R"(
    %i: i32[128] = iota
    %block: i32 = constant 128
    %first: i32 = mul %y, %block
    %firsts: i32[128] = splat %first
    %offsets: i32[128] = add %firsts, %i
    %xs: i32[128] = splat %x
    %ns: i32[128] = splat %n
    )",
                                         ops, R"(
    %base: ptr[128] = splat %p
    %pointer: ptr[128] = add_ptr %base, %index scale=4
    %fill: f32[128] = splat %f
    %loaded: f32[128] = load %pointer, %mask, %fill)"));
  const Op& load = *last_op(function, Opcode::Load);
  return analysis::access_width(analysis::Facts(function), function, load.operands[0], load.operands[1], 4, 0);
}

int64_t masked_width(std::string_view comparison) {
  return width(concat("%index: i32[128] = hint %offsets\n %mask: i1[128] = icmp ", comparison));
}
int64_t unmasked_width(std::string_view ops) { return width(concat("%mask: i1[128] = splat %true\n", ops)); }

TEST(Facts, MasksAreConstantInGroupsThatDivideBothSides) {
  EXPECT_EQ(masked_width("%offsets, %ns compare=lt"), 4);
  EXPECT_EQ(masked_width("%ns, %offsets compare=gt"), 4);
  EXPECT_EQ(masked_width("%offsets, %ns compare=le"), 1);
  EXPECT_EQ(masked_width("%offsets, %xs compare=lt"), 1);
}

TEST(Facts, SignedRemaindersNeedNaturalDividends) {
  EXPECT_EQ(unmasked_width("%index: i32[128] = urem %offsets, %ns"), 4);
  EXPECT_EQ(unmasked_width("%index: i32[128] = srem %offsets, %ns"), 1);
  EXPECT_EQ(unmasked_width(R"(
    %index: i32[128] = srem %offsets, %ns
    %limit: i32 = constant 1000
    %small: i1 = icmp %y, %limit compare=ult
    assume %small)"),
            4);
}

TEST(Facts, AssumptionsInBranchesStayThere) {
  Function function = function_of(R"(
    %zero: i32 = constant 0
    %natural: i1 = icmp %x, %zero compare=ge
    if %natural {
      assume %natural
      yield
    } {
      yield
    })");
  EXPECT_EQ(analysis::Facts(function).of(function.block(Function::body()).arguments[2]).range, Interval::of_width(32));
}

TEST(Facts, HintsSpeakOfTheFirstElementOfAGroup) {
  constexpr std::string_view shifted = "%sum: i32[128] = add %xs, %i\n %index: i32[128] = hint %sum ";
  EXPECT_EQ(unmasked_width(shifted), 1);
  EXPECT_EQ(unmasked_width(concat(shifted, "divisibility=[16]")), 4);
  constexpr std::string_view wrapped = "%rest: i32[128] = srem %offsets, %xs\n %index: i32[128] = hint %rest ";
  EXPECT_EQ(unmasked_width(concat(wrapped, "divisibility=[128] contiguity=[128]")), 4);

  auto hinted_divisibility = [](std::string_view value) {
    Function function = function_of(concat("%i: i32[8] = iota\n %xs: i32[8] = splat %x\n %value: i32[8] = ", value,
                                           "\n %hinted: i32[8] = hint %value divisibility=[8]"));
    return analysis::Facts(function).of(last_op(function, Opcode::Hint)->result()).divisibility;
  };
  EXPECT_EQ(hinted_divisibility("srem %i, %xs"), 1);
  EXPECT_EQ(hinted_divisibility("mul %i, %xs"), 8);
}

TEST(Facts, LoopsKeepWhatEveryIterationKeeps) {
  auto advanced_by = [](std::string_view amount) {
    return unmasked_width(concat(R"(%index: i32[128] = for %n, %offsets (%k: i32, %carried: i32[128]) {
      %next: i32[128] = add %carried, )",
                                 amount, "\n yield %next\n }"));
  };
  EXPECT_EQ(advanced_by("%ns"), 4);
  EXPECT_EQ(advanced_by("%xs"), 1);
  EXPECT_EQ(advanced_by("%i"), 1);
}

analysis::Roots roots_of(std::string_view ops) {
  Function function = function_of(concat(ops, "\n store %r, %true, %x"));
  return analysis::Dependences(function).roots(last_op(function, Opcode::Store)->operands[0]);
}

TEST(Dependences, FollowPointersThroughLoopsAndIntegers) {
  EXPECT_EQ(roots_of("%r: ptr = add_ptr %q, %x scale=4"), analysis::Roots{{1}});
  EXPECT_EQ(roots_of(R"(%r: ptr, %s: ptr = for %n, %p, %q (%i: i32, %a: ptr, %b: ptr) {
      yield %b, %a
    })"),
            (analysis::Roots{{0, 1}}));
  EXPECT_EQ(roots_of("%a: i64 = bitcast %q\n %d: i64 = sext %x\n %b: i64 = add %d, %a\n %r: ptr = bitcast %b"),
            analysis::Roots{{1}});
}

TEST(Dependences, LoseLoadedAndRawPointers) {
  EXPECT_TRUE(roots_of("%r: ptr = load %p, %true, %q").unknown);
  EXPECT_TRUE(roots_of("%raw: i64 = sext %x\n %r: ptr = bitcast %raw").unknown);
  EXPECT_TRUE(roots_of(R"(
    %raw: i64 = sext %x
    %address: i64 = bitcast %p
    %chosen: i64 = select %true, %raw, %address
    %r: ptr = bitcast %chosen)")
                  .unknown);
}

TEST(Effects, BelongToTheParametersReached) {
  auto effects =
      analysis::parameter_effects(function_of("%v: i32 = load %p, %true, %x\n store %q, %true, %v\n barrier"));
  EXPECT_EQ(effects[0], (ParameterEffects{.reads = true}));
  EXPECT_EQ(effects[1], (ParameterEffects{.writes = true}));
  effects = analysis::parameter_effects(function_of("%r: ptr = load %p, %true, %p\n store %r, %true, %x"));
  EXPECT_EQ(effects[0], (ParameterEffects{.reads = true, .writes = true}));
  EXPECT_EQ(effects[1], (ParameterEffects{.writes = true}));
  EXPECT_EQ(effects[2], ParameterEffects{});
}

TEST(Effects, OnlyObservedAtomicsCommunicate) {
  EXPECT_FALSE(analysis::communicates(function_of("%old: i32 = atomic %p, %true, %x\n barrier")));
  EXPECT_TRUE(analysis::communicates(function_of("%old: i32 = atomic %p, %true, %x\n store %q, %true, %old")));
  EXPECT_TRUE(analysis::communicates(function_of("%seen: i32 = load %p, %true, %x volatile=1")));
}

}  // namespace
}  // namespace tegula::testing
