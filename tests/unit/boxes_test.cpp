#include "gpu/tma/boxes.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>

#include "gpu/prepare/passes.h"
#include "tile_access.h"

namespace tegula::gpu {
namespace {

using ir::Opcode;
using tegula::testing::ops_with;
using tegula::testing::tile_copy;
using tegula::testing::wrapped_rows;
using ::testing::HasSubstr;
using Changes = std::map<std::string, std::string>;

constexpr uint64_t x = 0x1000;

std::optional<ir::TensorMaps> launch(const Assumptions& assumptions, int64_t m, int64_t n, int64_t pitch,
                                     ir::Grid grid) {
  uint64_t arguments[] = {x, 0x9000, uint32_t(m), uint32_t(n), uint32_t(pitch)};
  return ir::follow_recipe(assumptions.recipe, arguments, grid);
}

/// The tile copy, with its last load or its store offered for a box.
struct Boxed {
  explicit Boxed(const Changes& changes = {}, Opcode access = Opcode::Load) {
    ir::Function copy = tile_copy(changes);
    function = form_boxes(copy, {ops_with(copy, access).back()->id}, assumptions, &refusals);
    ir::verify(function);
  }

  std::string refusal() const {
    EXPECT_TRUE(assumptions.recipe.terms.empty() && assumptions.recipe.is_plain());
    return refusals.at(0).reason;
  }
  ir::TensorMap map() const { return launch(assumptions, 100, 40, 48, {2, 2, 3}).value()[0]; }

  Assumptions assumptions{true};
  std::vector<Refusal> refusals;
  ir::Function function;
};

const Changes batched = {
    {"xs",
     "%size: i32 = mul %M, %pitch\n%skip: i32 = mul %p2, %size\n%base: ptr = add_ptr %x, %skip scale=2\n"
     "%xs: ptr[64,32] = splat %base"}};

TEST(Boxes, APlainMapHasTheMasksExtents) {
  Boxed boxed;
  ir::TensorMap map = boxed.map();
  EXPECT_EQ(map.rank, 2);
  EXPECT_EQ(map.address, x);
  EXPECT_EQ(map.extents[0], 40);
  EXPECT_EQ(map.extents[1], 100);
  EXPECT_EQ(map.strides[0], 96);
  EXPECT_EQ(map.element_bytes, 2);
  EXPECT_EQ(ops_with(boxed.function, Opcode::StreamLoad).at(0)->get(ir::Attr::Axis), 1);
}

TEST(Boxes, GuardsRefuseWhatAMapCannotServe) {
  Boxed boxed;
  EXPECT_FALSE(launch(boxed.assumptions, 0, 40, 48, {1, 1, 1}));
  EXPECT_FALSE(launch(boxed.assumptions, 100, 40, 0, {2, 2, 1}));
  EXPECT_FALSE(launch(boxed.assumptions, 100, 40, -48, {2, 2, 1}));
  // Offsets wrap past 2^31 elements, but only those of unmasked elements count.
  EXPECT_TRUE(launch(boxed.assumptions, 1 << 15, 1 << 16, 1 << 16, {1 << 12, 1 << 11, 1}));
  EXPECT_FALSE(launch(boxed.assumptions, (1 << 15) + 1, 1 << 16, 1 << 16, {1 << 12, 1 << 11, 1}));
}

TEST(Boxes, ABatchOffsetGetsItsOwnAxis) {
  ir::TensorMap map = Boxed(batched).map();
  EXPECT_EQ(map.rank, 3);
  EXPECT_EQ(map.extents[1], 100);
  EXPECT_EQ(map.strides[1], 16);
}

TEST(Boxes, ALoadedRowBoundClips) {
  ir::TensorMap map = Boxed({{"m_in",
                              "%length: i32 = load %y, i1 true, i32 0\n%lengths: i32[64] = splat %length\n"
                              "%m_in: i1[64] = icmp %m, %lengths compare=lt"}})
                          .map();
  EXPECT_EQ(map.rank, 4);
  EXPECT_EQ((map.extents[3] - 1) * map.strides[2] + map.extents[1] * map.strides[0], 0);
}

TEST(Boxes, ALoadedRowServesIfTheMaskBoundsItOnBothSides) {
  Changes changes{{"m0", "%loaded: i32 = load %y, i1 true, i32 0\n%m0: i32 = add %loaded, %p0"}};
  EXPECT_THAT(Boxed(changes).refusal(), HasSubstr("negative"));
  changes["m_in"] = R"(
      %zero: i32[64] = splat i32 0
      %above: i1[64] = icmp %m, %zero compare=ge
      %below: i1[64] = icmp %m, %Ms compare=lt
      %m_in: i1[64] = and %above, %below)";
  EXPECT_EQ(Boxed(changes).map().extents[1], 100);
}

TEST(Boxes, ARemainderWrittenOutIsNotNegative) {
  Boxed boxed({{"m0",
                "%q: i32 = sdiv %p0, %N\n%whole: i32 = mul %q, %N\n%r: i32 = sub %p0, %whole\n"
                "%m0: i32 = mul %r, i32 64"}});
  EXPECT_TRUE(launch(boxed.assumptions, 100, 8, 48, {100, 1, 1}));
}

TEST(Boxes, TheSwitchAllowsOnlyPlainMaps) {
  setenv("TEGULA_PLAIN_TENSOR_MAPS", "1", 1);
  Boxed plain;
  Boxed offset(batched);
  unsetenv("TEGULA_PLAIN_TENSOR_MAPS");
  EXPECT_EQ(plain.map().rank, 2);
  EXPECT_THAT(offset.refusal(), HasSubstr("plain"));
}

TEST(Boxes, WrappedRowsAreClippedOnlyIfUnobserved) {
  Changes changes{{"rows", wrapped_rows}, {"tile", "%tile: f16[64,32] = load %from, %n_ins, %fill"}};
  EXPECT_EQ(Boxed(changes).map().extents[1], 100);
  changes["store"] = "store %to, %n_ins, %tile";
  EXPECT_THAT(Boxed(changes).refusal(), HasSubstr("observed"));
}

TEST(Boxes, AFillMustBeZeroOrUnobserved) {
  Changes changes{{"fill", "%fill: f16[64,32] = splat f16 1"}};
  EXPECT_EQ(Boxed(changes).map().rank, 2);
  changes["store"] = "store %to, %n_ins, %tile";
  EXPECT_THAT(Boxed(changes).refusal(), HasSubstr("fill"));
}

TEST(Boxes, ARefusalSaysWhyAndLeavesNoGuard) {
  EXPECT_THAT(Boxed({{"x", "parameter %x: ptr divisibility=8"}}).refusal(), HasSubstr("base"));
  EXPECT_THAT(Boxed({{"pitch", "parameter %pitch: i32 divisibility=4"}}).refusal(), HasSubstr("pitch"));
  EXPECT_THAT(Boxed({{"n0", "%n0: i32 = mul %p1, i32 28"}}).refusal(), HasSubstr("first column"));
  EXPECT_THAT(Boxed({{"m0", "%m0: i32 = sub %p0, i32 1"}}).refusal(), HasSubstr("negative"));
  EXPECT_THAT(Boxed({{"m_in", "%m_in: i1[64] = icmp %m, %Ms compare=ne"}}).refusal(), HasSubstr("rectangle"));
}

TEST(Boxes, AStoreNeedsAnAlignedColumnBound) {
  Changes ragged{{"N", "parameter %N: i32 divisibility=4"}};
  EXPECT_EQ(Boxed(ragged).map().rank, 2);
  EXPECT_THAT(Boxed(ragged, Opcode::Store).refusal(), HasSubstr("stores up to"));
  EXPECT_EQ(ops_with(Boxed({}, Opcode::Store).function, Opcode::BoxStore).size(), 1);
}

TEST(Boxes, MapsStopWhereTheParametersWouldOverflow) {
  std::string stores;
  for (int i = 0; i < 40; ++i) stores += "store %to, %inside, %tile\n";
  ir::Function function = tile_copy({{"store", stores}});
  std::vector<ir::OpId> candidates;
  for (const ir::Op* store : ops_with(function, Opcode::Store)) candidates.push_back(store->id);
  Assumptions assumptions(true);
  EXPECT_EQ(ops_with(form_boxes(function, candidates, assumptions), Opcode::Store).size(), 10);
  EXPECT_EQ(assumptions.recipe.tensor_maps.size(), 30);
}

TEST(AssumeSigns, GuardsARemainderThatFeedsAnAddress) {
  Assumptions assumptions(true);
  EXPECT_EQ(ops_with(assume_signs(tile_copy({{"rows", wrapped_rows}}), assumptions), Opcode::URem).size(), 1);
  EXPECT_TRUE(launch(assumptions, 100, 40, 48, {2, 2, 1}));
  EXPECT_FALSE(launch(assumptions, -100, 40, 48, {2, 2, 1}));
  EXPECT_FALSE(launch(assumptions, 100, 40, 48, {1 << 26, 2, 1}));
}

TEST(AssumeSigns, LeavesWhatIsNegativeOrUnknown) {
  for (const char* first : {"%m0: i32 = sub %p0, %N", "%m0: i32 = load %y, i1 true, i32 0"}) {
    Assumptions assumptions(true);
    ir::Function function = assume_signs(tile_copy({{"rows", wrapped_rows}, {"m0", first}}), assumptions);
    EXPECT_EQ(ops_with(function, Opcode::SRem).size(), 1) << first;
    EXPECT_TRUE(assumptions.recipe.terms.empty());
  }
}

TEST(Assumptions, KeepsDistinctParametersApart) {
  Assumptions assumptions(true);
  EXPECT_FALSE(assumptions.assume_disjoint({{0, 1}}, {{1, 2}}));
  EXPECT_FALSE(assumptions.assume_disjoint({{0}}, {{1}, true}));
  EXPECT_TRUE(assumptions.recipe.is_plain());
  EXPECT_TRUE(assumptions.assume_disjoint({{0, 1}}, {{2}}));
  EXPECT_TRUE(assumptions.assume_disjoint({{2}}, {{0}}));
  EXPECT_EQ(assumptions.recipe.disjoint_guards.size(), 2);
  EXPECT_FALSE(Assumptions(false).assume_disjoint({{0}}, {{1}}));
}

}  // namespace
}  // namespace tegula::gpu
