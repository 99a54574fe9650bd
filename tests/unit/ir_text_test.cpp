#include "ir_testing.h"

namespace tegula {
namespace {

using testing::HasSubstr;

constexpr std::string_view tile_text = R"(tile function "sum \"rows\"" {
  file 0 "a\\b.py"
  parameter %0: ptr "source" divisibility=16
  parameter %1: i32 "count"
  %2: i32[8] = iota @0:3:5
  %3: i32[8,4] = broadcast %2 axes=[0]
  %4: f32 = constant 0.1
  %5: f32 = for %1, %4 stages=3 @0:4:1 (%6: i32, %7: f32) {
    %8: i1 = icmp %6, %1 compare=ult
    assert %8 "one\ntwo\x09"
    %9: f32 = if %8 {
      yield %7
    } {
      %10: f32 = constant -inf
      yield %10
    }
    yield %9
  }
  yield
}
)";

constexpr std::string_view scheduled_text = R"(scheduled function "f" warps=4 shared_bytes=64 {
  layout #1 registers=[] lanes=[1,2,4,0,0] warps=[0,0]
  layout #2 registers=[1,2,4] lanes=[] warps=[]
  %0: i32[8]#1 = iota
  %1: shared i32[8]#2 = to_shared %0 shared_offset=32
  yield
}
)";

TEST(Text, PrintsWhatItParsed) {
  for (std::string_view text : {tile_text, scheduled_text}) EXPECT_EQ(ir::print(parse_verified(text)), text);
}

TEST(Text, LeavesOutFilesWithLocations) {
  std::string text = ir::print(ir::parse(tile_text), false);
  EXPECT_EQ(text.find('@'), std::string::npos);
  EXPECT_EQ(text.find(".py"), std::string::npos);
}

TEST(Text, KeepsTheBitsOfEveryConstant) {
  ir::Function function;
  std::vector<uint64_t> all;
  auto add = [&](ir::Type type, uint64_t bits) {
    function.append(function.body(), {.code = ir::Opcode::Constant, .attributes = {{ir::Attr::Bits, bits}}},
                    {&type, 1});
    all.push_back(bits);
  };
  for (int index = 0; index <= static_cast<int>(ir::Scalar::Ptr); ++index) {
    auto scalar = static_cast<ir::Scalar>(index);
    int width = bit_width(scalar);
    // Every pattern of the top ten bits, with the low bits clear and with the lowest set.
    int top = std::min(width, 10);
    for (uint64_t high = 0; high >> top == 0; ++high)
      for (uint64_t low : {0, 1}) add(scalar, high << (width - top) | low);
  }
  ir::Function parsed = ir::parse(ir::print(function));
  for (uint32_t i = 0; i < all.size(); ++i) ASSERT_EQ(parsed.op({i}).get<uint64_t>(ir::Attr::Bits), all[i]) << i;
}

TEST(Text, NamesTheLineOfAMistake) {
  auto error = [](std::string_view line) {
    return error_of([&] { ir::parse(concat("tile function \"f\" {\n", line, "\n}")); });
  };
  EXPECT_EQ(error("%a: i32 = add %b, %b"), "line 2 of the IR: %b is not defined");
  EXPECT_THAT(error("%a: i32 = sum"), HasSubstr("'sum' is not an op"));
  EXPECT_THAT(error("%a: i8 = constant 256"), HasSubstr("does not fit i8"));
  EXPECT_THAT(error("%a: i1 = icmp i32 1, i32 2 compare=less"), HasSubstr("one of eq, ne"));
  EXPECT_THAT(error("%a: i32 = program_id\n%a: i32 = program_id"), HasSubstr("line 3"));
}

TEST(Text, RefusesEveryTruncation) {
  for (size_t size = 0; size + 1 < tile_text.size(); ++size) EXPECT_THROW(ir::parse(tile_text.substr(0, size)), Error);
}

TEST(Verifier, FindsEachKindOfMistake) {
  constexpr std::pair<std::string_view, std::string_view> cases[] = {
      {"%a: i32 = add i32 1", "the operands must be (lhs rhs)"},
      {"%a: i32 = add i32 1, i64 1", "the operands' types differ"},
      {"%a: f32 = add f32 1, f32 1", "takes integers"},
      {"%a: f8e5m2 = fneg f8e5m2 1", "floats of 16 bits"},
      {"%a: i32 = add i32 1, i32 1 axis=1", "takes no axis"},
      {"%a: i32 = icmp i32 1, i32 1", "wrong type"},
      {"%a: i64 = trunc i32 1", "does not convert"},
      {"%a: f64 = bitcast ptr 0", "does not convert"},
      {"%a: i32 = thread_id", "belongs to the thread level"},
      {"%a: i32[0] = iota", "is empty"},
      {"%a: i32[4]#1 = iota", "belongs to the scheduled level"},
      {"%a: i32[8,4] = broadcast %row axes=[0]", "the axes do not lead"},
      {"%a: i32[2] = slice %row offset=2 step=2", "out of range"},
      {"%a: i32[5] = reshape %row", "number of elements"},
      {"%a: i32[4] = dot %row, %row, %row", "two axes"},
      {"%a: i1 = load ptr 0, i1 true, i1 true", "memory holds no i1"},
      {"%a: i32 = reduce %row (%x: i32) { yield %x }", "the region and the results"},
      {"%a: i32 = for i32 3, i32 0 (%i: i32, %x: i32) { yield i64 1 }", "yields the wrong types"},
      {"if i1 true { }", "two regions"},
      {"if i1 true { %x: i32 = constant 1 } { }\n%a: i32 = add %x, %x", "not in scope"},
      {"yield\nbarrier", "one yield"},
  };
  for (auto [line, expected] : cases) {
    std::string text = concat("tile function \"f\" {\n%row: i32[4] = iota\n", line, "\n}");
    EXPECT_THAT(error_of([&] { parse_verified(text); }), HasSubstr(std::string(expected))) << line;
  }
}

TEST(Verifier, WantsOneLayoutForElementwiseOperands) {
  EXPECT_THAT(error_of([] {
                parse_verified(R"(scheduled function "f" {
                  layout #1 lanes=[1]
                  layout #2 warps=[1]
                  %a: i32[2]#1 = iota
                  %b: i32[2]#2 = iota
                  %c: i32[2]#1 = add %a, %b
                })");
              }),
              HasSubstr("%2: i32[2]#1 = add %0, %1\n  with operands (i32[2]#1, i32[2]#2)"));
}

}  // namespace
}  // namespace tegula
