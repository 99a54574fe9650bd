#include "analysis/views.h"

#include <gtest/gtest.h>

#include "analysis/observed.h"
#include "tile_access.h"

namespace tegula::analysis {
namespace {

using ir::Opcode;
using testing::ops_with;

struct Copy {
  explicit Copy(const std::map<std::string, std::string>& changes = {}) : function(testing::tile_copy(changes)) {}

  Polynomial argument(int place) const { return Polynomial(Factor{function.block(function.body()).arguments[place]}); }
  Polynomial program(int axis) const {
    return Polynomial(Factor{ops_with(function, Opcode::ProgramId)[axis]->result()});
  }
  const ir::Op& load() const { return *ops_with(function, Opcode::Load)[0]; }
  Polynomial rows_left() const { return argument(2) - 64 * program(0); }
  bool hides_rows() { return Observers(forms).prove_unobserved(load().result(), 0, rows_left()).has_value(); }

  ir::Function function;
  Facts facts{function};
  IndexForms forms{function, facts};
};

TEST(Polynomial, IsCanonical) {
  Polynomial x(Factor{{1}});
  Polynomial y(Factor{{2}});
  EXPECT_EQ((x + y) * (x - y), x * x - y * y);
  EXPECT_TRUE((x * y - y * x).is_zero());
  EXPECT_EQ((x * x + 3 * x).substituted(Factor{{1}}, y + 1), y * y + 5 * y + 4);
  EXPECT_EQ((6 * x * y + 3 * x + 4 * y).quotient(Monomial{2, {Factor{{2}}}}), 3 * x + 2);
}

TEST(Views, DescribeARectangle) {
  Copy copy;
  View view = view_of(copy.forms, copy.load()).value();
  EXPECT_EQ(Polynomial(Factor{view.root}), copy.argument(0));
  EXPECT_EQ(view.offset, 128 * copy.program(0) * copy.argument(4) + 64 * copy.program(1));
  EXPECT_EQ(view.axes[0].stride, 2 * copy.argument(4));
  EXPECT_EQ(view.axes[1].stride, 2);
  EXPECT_EQ(view.mask.axes[0].upper, std::vector{copy.rows_left()});
  EXPECT_EQ(view.mask.axes[1].upper, std::vector{copy.argument(3) - 32 * copy.program(1)});
  EXPECT_TRUE(view.mask.rest.empty());
  EXPECT_EQ(view.premises.size(), 1);
}

TEST(Views, ReadEveryWayToWriteABound) {
  for (const char* test : {"%m_in: i1[64] = icmp %Ms, %m compare=gt",
                           "%one: i32[64] = splat i32 1\n%last: i32[64] = sub %Ms, %one\n"
                           "%m_in: i1[64] = icmp %m, %last compare=le",
                           "%left: i32[64] = sub %Ms, %m0s\n%m_in: i1[64] = icmp %i, %left compare=lt",
                           "%m_in: i1[64] = icmp %m, %Ms compare=ult"}) {
    Copy copy({{"m_in", test}});
    EXPECT_EQ(view_of(copy.forms, copy.load())->mask.axes[0].upper, std::vector{copy.rows_left()}) << test;
  }
}

TEST(Views, KeepOtherTestsOpaque) {
  Copy copy({{"m_in", "%m_in: i1[64] = icmp %m, %Ms compare=ne"}});
  Bounds mask = view_of(copy.forms, copy.load())->mask;
  EXPECT_TRUE(mask.axes[0].upper.empty());
  EXPECT_EQ(mask.rest.size(), 1);
}

TEST(Views, StraightenAClippedIndex) {
  for (std::string index : {"%index: i32[64] = srem %m, %Ms",
                            "%one: i32[64] = splat i32 1\n%last: i32[64] = sub %Ms, %one\n"
                            "%index: i32[64] = smin %last, %m",
                            "%ok: i1[64] = icmp %m, %Ms compare=lt\n%zero: i32[64] = splat i32 0\n"
                            "%index: i32[64] = select %ok, %m, %zero"}) {
    Copy copy({{"rows", index + "\n%rows: i32[64] = mul %index, %pitches"}});
    View view = view_of(copy.forms, copy.load()).value();
    EXPECT_FALSE(view.axes[0].gathered.is_zero());
    EXPECT_EQ(straighten(copy.forms, view, 0), copy.rows_left()) << index;
    EXPECT_TRUE(view.axes[0].gathered.is_zero());
    EXPECT_EQ(view.axes[0].stride, 2 * copy.argument(4));
  }
}

TEST(Observers, SeeThatAMaskedStoreHidesRows) {
  EXPECT_TRUE(Copy().hides_rows());
  EXPECT_FALSE(Copy({{"store", "store %to, %n_ins, %tile"}}).hides_rows());
}

TEST(Observers, FollowRowsThroughADotUnlessItSumsThem) {
  std::string rest = "\n%sum: f16[64,32] = dot %lhs, %rhs, %fill\nstore %to, %inside, %sum";
  EXPECT_TRUE(Copy({{"store", "%lhs: f16[64,32] = fneg %tile\n%rhs: f16[32,32] = splat f16 1" + rest}}).hides_rows());
  EXPECT_FALSE(Copy({{"store", "%rhs: f16[64,32] = fneg %tile\n%lhs: f16[64,64] = splat f16 1" + rest}}).hides_rows());
}

TEST(Observers, DoNotCarryALimitIntoTheNextIteration) {
  // Each iteration stores the previous tile under its own bound, which is the looser one.
  Copy copy({{"tile", R"(
      %tile: f16[64,32] = for %N, %fill (%step: i32, %previous: f16[64,32]) {
        %steps: i32[64] = splat %step
        %ok: i1[64] = icmp %i, %steps compare=lt
        %oks: i1[64,32] = broadcast %ok axes=[0]
        %next: f16[64,32] = load %from, %inside, %fill
        store %from, %oks, %previous
        yield %next
      })"},
             {"store", ""}});
  ir::Value step = copy.function.block(copy.load().block).arguments[0];
  EXPECT_FALSE(Observers(copy.forms).prove_unobserved(copy.load().result(), 0, Polynomial(Factor{step})));
}

}  // namespace
}  // namespace tegula::analysis
