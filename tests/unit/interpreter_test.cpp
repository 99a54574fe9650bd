#include "interpreter/interpreter.h"

#include <vector>

#include "ir_testing.h"
#include "passes/passes.h"

namespace tegula {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// Runs code that computes `%result: i32[size]`, given `%m`, the tile [[0, 1, 2], [3, 4, 5]].
std::vector<int32_t> compute(int size, std::string_view code) {
  std::string n = concat("[", size, "]");
  ir::Function function = parse_verified(concat(
      "tile function \"f\" {\nfile 0 \"f.py\"\nparameter %out: ptr\n%six: i32[6] = iota\n%m: i32[2,3] = reshape %six\n",
      code, "\n%index: i32", n, " = iota\n%base: ptr", n, " = splat %out\n%to: ptr", n,
      " = add_ptr %base, %index scale=4\n%all: i1", n, " = splat i1 true\nstore %to, %all, %result\n}"));
  ir::verify(passes::translate_ptx(passes::arrange_packs(function)));
  std::vector<int32_t> out(size);
  interpreter::run(function, std::array{address_of(out.data())}, {1, 1, 1});
  return out;
}

TEST(Interpreter, MultipliesByATranspose) {
  EXPECT_THAT(compute(4, R"(%t: i32[3,2] = transpose %m axes=[1,0]
                            %ones: i32[2,2] = splat i32 1
                            %product: i32[2,2] = dot %m, %t, %ones
                            %result: i32[4] = reshape %product)"),
              ElementsAre(6, 15, 15, 51));
}

TEST(Interpreter, SlicesAndConcatenates) {
  EXPECT_THAT(compute(10, R"(%ends: i32[2,2] = slice %m axis=1 offset=2 step=-2
                             %both: i32[2,5] = concat %ends, %m axis=1
                             %result: i32[10] = reshape %both)"),
              ElementsAre(2, 0, 0, 1, 2, 5, 3, 3, 4, 5));
}

TEST(Interpreter, ReducesAnOddExtentWithABranch) {
  EXPECT_THAT(compute(2, R"(%result: i32[2] = reduce %m axis=1 (%a: i32, %b: i32) {
                              %less: i1 = icmp %a, %b compare=lt
                              %larger: i32 = if %less { yield %b } { yield %a }
                              yield %larger
                            })"),
              ElementsAre(2, 5));
}

TEST(Interpreter, ScansBackwardsInOrder) {
  EXPECT_THAT(compute(6, R"(%digits: i32[2,3] = scan %m axis=1 reverse=1 (%a: i32, %b: i32) {
                              %shifted: i32 = mul %a, i32 10
                              %next: i32 = add %shifted, %b
                              yield %next
                            }
                            %result: i32[6] = reshape %digits)"),
              ElementsAre(210, 21, 2, 543, 54, 5));
}

TEST(Interpreter, ReportsAFailedAssert) {
  EXPECT_EQ(error_of([] { compute(1, "assert i1 false \"too big\" @0:7:3\n%result: i32[1] = iota"); }),
            "f.py:7:3: assertion failed in program (0, 0, 0): too big");
}

TEST(Interpreter, PrintsEachElement) {
  testing::internal::CaptureStdout();
  compute(2, R"(%result: i32[2] = iota
                %mask: i1[2] = splat i1 true
                %half: f64[2] = splat f64 0.5
                print %mask, %result, %half "%02x%% %.2f\n")");
  EXPECT_EQ(testing::internal::GetCapturedStdout(), "00% 0.50\n01% 0.50\n");
}

int32_t run_ptx(std::string_view code) {
  return compute(
      1, concat("%x: i32 = inline_asm i32 0x12345678, i32 -3 \"=r,r,r\\n", code, "\"\n%result: i32[1] = splat %x"))[0];
}

TEST(InlinePtx, RunsArithmetic) {
  EXPECT_EQ(run_ptx("shf.l.wrap.b32 $0, $1, $1, 40;"), 0x34567812);
  EXPECT_EQ(run_ptx("prmt.b32 $0, $1, $2, 0x04c3;"), 0x78FDFF12);
  EXPECT_EQ(run_ptx("lop3.b32 $0, $1, 0xF0F0, 1, 0xEA;"), 0x5071);
  EXPECT_EQ(run_ptx("brev.b32 $0, $1;"), 0x1E6A2C48);
  EXPECT_EQ(run_ptx("add.sat.f32 $0, 0.75, 0.5;"), 0x3F800000);
  EXPECT_EQ(run_ptx("mul.hi.s32 ${0}, $1, $2;"), -1);
  EXPECT_EQ(run_ptx("{ .reg .pred p; setp.lt.u32 p, $1, $2; @p mov.b32 $0, 1; @!p mov.b32 $0, 2; }"), 1);
  EXPECT_EQ(run_ptx("{ .reg .f32 t; cvt.rn.f32.s32 t, $2; ex2.approx.ftz.f32 t, t; // an eighth\\n"
                    "mul.f32 t, t, 0f42c80000; cvt.rni.s32.f32 $0, t; }"),
            12);
  EXPECT_EQ(run_ptx("cvt.rn.f16x2.f32 $0, 1.0, 2.0; add.f16x2 $0, $0, $0;"), 0x40004400);
}

TEST(InlinePtx, PacksNarrowElements) {
  EXPECT_THAT(compute(6, R"(%bytes: i8[6] = trunc %six
      %swapped: i8[6] = inline_asm %bytes pack=4 "=r,r\n.reg .b8 t<4>; mov.b32 {t0,t1,t2,t3}, $1; mov.b32 $0, {t1,t0,t3,t2};"
      %result: i32[6] = zext %swapped)"),
              ElementsAre(1, 0, 3, 2, 5, 4));
}

TEST(InlinePtx, RefusesWhatItDoesNotKnow) {
  for (std::string_view code :
       {"mov.u32 $0, %smid", "add.sat.s32 $0, $1, $2", "ld.shared.b32 $0, [$1]", "add.s32 $0, $1"})
    EXPECT_THAT(error_of([&] { run_ptx(code); }), HasSubstr(concat("`", code, "` runs only on an NVIDIA GPU")));
}

}  // namespace
}  // namespace tegula
