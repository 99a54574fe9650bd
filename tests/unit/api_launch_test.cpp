#include <numeric>
#include <thread>

#include "api_testing.h"

namespace api_testing {
namespace {

using namespace tegula;
using testing::Each;
using testing::ElementsAre;

std::vector<float> ramp(size_t count) {
  std::vector<float> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0.0F);
  return numbers;
}

/// Sets TEGULA_TARGET for one test.
class ApiOnTarget : public testing::TestWithParam<const char*> {
  void SetUp() override { setenv("TEGULA_TARGET", GetParam(), 1); }
  void TearDown() override { unsetenv("TEGULA_TARGET"); }
};
INSTANTIATE_TEST_SUITE_P(, ApiOnTarget, testing::Values("cpu", "interpreter", "sim:sm_90"));

TEST_P(ApiOnTarget, IsRightForEveryLengthAndAlignment) {
  Kernel scale = kernel_of(scale_source, "scale");
  Buffer x(Device::cpu(), ramp(200));
  for (int n : {1, 2, 3, 4, 8, 16, 100, 128}) {
    for (int first : {0, 1, 2, 4}) {
      Buffer<float> out(Device::cpu(), 200);
      scale(cdiv(n, 64), x.slice(first, n), out.slice(4 - first, n), n);
      std::vector<float> expected(200);
      for (int i = 0; i < n; ++i) expected[4 - first + i] = 2.0F * static_cast<float>(first + i);
      ASSERT_EQ(out.read(), expected) << n << " from " << first;
    }
  }
}

TEST_P(ApiOnTarget, RunsTheGeneralVariantWhenArraysOverlapOrMayOverlap) {
  Kernel chain = kernel_of(R"(
@triton.jit
def chain(source, target, steps):
    i = tl.arange(0, 128)
    for step in range(steps):
        tl.store(target + step * 128 + i, tl.load(source + step * 128 + i) + 1)
)",
                           "chain");
  std::vector<float> apart(1024), memory(1024 + 128);
  chain(1, std::span(memory).first(1024), apart, 8);
  EXPECT_THAT(apart, Each(1));
  for (bool says_storage : {true, false}) {
    std::ranges::fill(memory, 0);
    Argument source = std::span(memory).first(1024), target = std::span(memory).last(1024);
    if (!says_storage) source.storage = target.storage = nullptr;
    chain(1, source, target, 8);
    EXPECT_EQ(memory.back(), 8);
  }
}

TEST_P(ApiOnTarget, PassesTuplesDescriptorsAndConstantsOfEveryKind) {
  Kernel kernel = kernel_of(R"(
@triton.jit
def kernel(source, pair, MODE: tl.constexpr, TYPE: tl.constexpr, SHAPE: tl.constexpr):
    out, shift = pair
    tile = source.load([0, 0]).to(TYPE) + shift
    if MODE == "negate the whole tile":
        tile = -tile
    tl.store(out + tl.arange(0, SHAPE[0] * SHAPE[1]), tl.reshape(tile, SHAPE[0] * SHAPE[1]))
)",
                            "kernel");
  Buffer x(Device::cpu(), std::vector<float>{1.5, 2.5, 3.5, 4.5});
  std::vector<float> out(8);
  Descriptor source(x, {1, 3}, {4, 1}, {2, 4});
  kernel(1, source, tuple({out, 1}), "negate the whole tile", DType::Int32, tuple({2, 4}));
  EXPECT_THAT(out, ElementsAre(-2, -3, -4, -1, -1, -1, -1, -1));
  kernel(1, source, tuple({out, 2}), "negate the whole til", DType::Float16, tuple({2, 4}));
  EXPECT_THAT(out, ElementsAre(3.5, 4.5, 5.5, 2, 2, 2, 2, 2));
}

TEST(Api, TypesScalarsAsPythonDoes) {
  Kernel kernel = kernel_of(R"(
@triton.jit
def kernel(out, value):
    tl.store(out, value.to(tl.float64))
    tl.store(out + 1, value.dtype.primitive_bitwidth)
)",
                            "kernel");
  auto seen = [&](Argument value) {
    std::vector<double> out(2);
    kernel(1, out, value);
    return out;
  };
  EXPECT_THAT(seen(int64_t{-7}), ElementsAre(-7, 32));
  EXPECT_THAT(seen(1), ElementsAre(1, 32));
  EXPECT_THAT(seen(uint32_t{3000000000}), ElementsAre(3e9, 64));
  EXPECT_THAT(seen(uint64_t{1} << 63), ElementsAre(0x1p63, 64));
  EXPECT_THAT(seen(true), ElementsAre(1, 1));
  EXPECT_THAT(seen(0.1), ElementsAre(0.1F, 32));
  EXPECT_THAT(seen(typed(DType::Float64, 0.1)), ElementsAre(0.1, 64));
  EXPECT_THAT(seen(typed(DType::Int8, -3)), ElementsAre(-3, 8));
  EXPECT_THAT(seen(typed(DType::Int64, 1)), ElementsAre(1, 64));
  EXPECT_THAT(seen(Half(0.25)), ElementsAre(0.25, 16));
  EXPECT_THAT([&] { seen(typed(DType::Int8, 256)); }, is_refused("argument 'value': 256 does not fit int8"));
  EXPECT_THAT([&] { seen(typed(DType::Int32, 0.5)); }, is_refused("expected i32, not 0.5"));
}

TEST_P(ApiOnTarget, RepeatsALaunchOnlyForArgumentsThatAreLikeItsOwn) {
  constexpr std::string_view source = R"(
@triton.jit
def show(out, n, real, flag, MODE: tl.constexpr, shift=7, K: tl.constexpr = 0, L: tl.constexpr = 0):
    tl.store(out, n.to(tl.float64) + shift)
    tl.store(out + 1, n.dtype.primitive_bitwidth)
    tl.store(out + 2, n % 16)
    tl.store(out + 3, real if MODE == "real" else flag.to(tl.float32) + K - L)
)";
  struct Case {
    int64_t n;
    double real;
    bool flag;
    const char* mode;
    const char* name;
    int value;
  };
  constexpr int64_t wide = int64_t{1} << 32;
  const std::vector<Case> cases{
      {32, 0.5, true, "real", "K", 1},   {48, 0.25, true, "real", "K", 1},    {40, 0.5, true, "real", "K", 1},
      {wide, 0.5, true, "real", "K", 1}, {2 * wide, 2, true, "real", "K", 1}, {3, 0.5, true, "real", "K", 1},
      {1, 0.5, true, "real", "K", 1},    {-32, 0.5, true, "real", "K", 1},    {32, 0.5, true, "reals", "K", 1},
      {32, 0.5, false, "reals", "K", 1}, {32, 0.5, true, "reals", "K", 2},    {32, 0.5, true, "reals", "L", 1}};
  // Each case is among a kernel's first forms of launch in one of the orders.
  for (size_t first : {0, 4, 8}) {
    Kernel show = kernel_of(source, "show");
    for (size_t turn = 0; turn < 2 * cases.size(); ++turn) {
      auto [n, real, flag, mode, name, value] = cases[(first + turn) % cases.size()];
      std::vector<double> out(4);
      show(1, out, n, real, flag, mode, named(name, value));
      double last = mode == std::string_view("real") ? real : flag + (*name == 'K' ? value : -value);
      ASSERT_THAT(out, ElementsAre(n + 7, n >= wide ? 64 : 32, n % 16, last)) << first << ", " << turn;
    }
  }
}

template <typename Narrow>
void expect_conversions_of_the_language() {
  Kernel convert = kernel_of(R"(
@triton.jit
def convert(x, out):
    i = tl.program_id(0) * 256 + tl.arange(0, 256)
    tl.store(out + i, tl.load(x + i).to(out.dtype.element_ty))
)",
                             "convert");
  // Every exponent, with ties for every width of fraction.
  std::vector<float> wide, back(1 << 20);
  for (uint32_t top = 0; top < back.size(); ++top) wide.push_back(std::bit_cast<float>(top << 12));
  std::vector<Narrow> narrow(wide.size());
  convert(wide.size() / 256, wide, narrow);
  convert(wide.size() / 256, narrow, back);
  for (size_t i = 0; i < wide.size(); ++i) {
    if (std::isnan(wide[i])) {
      ASSERT_TRUE(std::isnan(float{Narrow(wide[i])}));
    } else {
      ASSERT_EQ(Narrow(wide[i]).bits, narrow[i].bits) << wide[i];
      ASSERT_EQ(float{narrow[i]}, back[i]);
    }
  }
}

TEST(Api, NarrowFloatsConvertAsInKernels) {
  expect_conversions_of_the_language<Half>();
  expect_conversions_of_the_language<BFloat16>();
  expect_conversions_of_the_language<Float8E4M3>();
  expect_conversions_of_the_language<Float8E5M2>();
}

TEST(Api, BindsNamesAndDefaultsAndShowsThemToTheGrid) {
  Kernel scale = kernel_of(scale_source, "scale");
  EXPECT_THAT(scale.parameter_names(), ElementsAre("x", "out", "n", "factor", "bias", "BLOCK"));
  std::vector<float> x(100, 1), out(100);
  auto grid = [](const Arguments& given) { return cdiv(given["n"], given["BLOCK"]); };
  scale(grid, x, named("bias", x), named("n", 100), named("out", out), named("num_warps", 2));
  EXPECT_THAT(out, Each(3));
  scale(grid, x, out, 100, 5, named("BLOCK", 16));
  EXPECT_THAT(out, Each(5));
  scale({4, 0}, x, out, 100);
  scale.prepare(std::vector<Argument>{x, out, 100});
  EXPECT_THAT(out, Each(5));
  EXPECT_GT(scale.time(grid, x, out, 100), 0);
  EXPECT_THROW(scale([](const Arguments&) -> int { throw std::domain_error(""); }, x, out, 100), std::domain_error);
}

TEST(Api, RefusesBadLaunchesBeforeAnythingRuns) {
  Kernel scale = kernel_of(scale_source, "scale");
  std::vector<float> x(64, 1), out(64);
  scale(1, x, out, 64, named("BLOCK", 64));
  scale(1, x, out, 64);
  std::ranges::fill(out, 0);
  auto launching = [&](const std::vector<Argument>& arguments) { return [=] { scale.launch(1, arguments); }; };
  EXPECT_THAT(launching({x, out}), is_refused("scale is missing argument 'n'"));
  EXPECT_THAT(launching({x, out, 1, 1, 1, 1, 1}), is_refused("scale takes 6 arguments"));
  EXPECT_THAT(launching({x, out, 64, named("n", 64)}), is_refused("argument 'n' twice"));
  EXPECT_THAT(launching({x, named("out", out), 64}), is_refused("without a name follows a named one"));
  EXPECT_THAT(launching({x, out, 64, named("BLOK", 64)}), is_refused("no parameter 'BLOK'"));
  EXPECT_THAT(launching({x, out, 64, named("num_warps", 3)}), is_refused("power of 2"));
  EXPECT_THAT(launching({x, out, 64, named("num_stages", "many")}), is_refused("not 'many'"));
  EXPECT_THAT(launching({x, out, 64, named("BLOCK", x)}), is_refused("cannot take an array"));
  EXPECT_THAT(launching({typed(DType{99}, x), out, 64}), is_refused("99 is not an element type"));
  EXPECT_THAT(launching({1, 2, 64}), is_refused("no argument says which device"));

  Argument odd = x;
  odd.value.address = out.data() + 4;
  EXPECT_THAT(launching({odd, out, 64}), is_refused("outside its own storage"));
  odd.kind = 77;
  EXPECT_THAT(launching({odd, out, 64}), is_refused("77 is not a kind of argument"));
  odd = tuple({0});
  odd.value.items = &odd;
  EXPECT_THAT(launching({odd, out, 64}), is_refused("nested at most"));
  EXPECT_THAT([&] { scale(1, Descriptor(x, {4, 3}, {3, 1}, {4, 4}), out, 64); }, is_refused("multiples of 16 bytes"));
  EXPECT_THAT([&] { scale(-1, x, out, 64); }, is_refused("not -1"));
  EXPECT_THAT([&] { check(tegula_kernel_launch(scale.get(), nullptr)); }, is_refused("the launch is NULL"));
  EXPECT_THAT([&] { scale(1, x, out, 64, named("BLOCK", 0)); }, fails_with(TEGULA_ERROR_KERNEL, "kernels.py:6"));
  EXPECT_THAT(out, Each(0));
}

TEST(Api, BuffersStartAsZerosAndCheckTheirBounds) {
  Buffer<int16_t> buffer(Device::find("cpu"), 4);
  buffer.write(std::vector<int16_t>{7, 8}, 1);
  EXPECT_THAT([&] { buffer.write(std::vector<int16_t>{1, 1}, 3); }, is_refused("do not fit a buffer of 8 bytes"));
  EXPECT_THAT([&] { buffer.write(std::vector<int16_t>{1}, SIZE_MAX / 2 + 1); }, is_refused("do not fit"));
  EXPECT_THAT(buffer.read(), ElementsAre(0, 7, 8, 0));
  EXPECT_THAT([] { Device::find("cuda:99"); }, fails_with(TEGULA_ERROR_DEVICE, "this machine has cpu"));
}

TEST(Api, ThreadsShareAKernelWhileItCompiles) {
  Kernel scale = kernel_of(scale_source, "scale");
  std::vector<std::vector<float>> outs(4, std::vector<float>(48));
  std::vector<float> x(48, 1);
  {
    std::vector<std::jthread> threads;
    for (std::vector<float>& out : outs)
      threads.emplace_back([&] {
        for (int n = 1; n <= 48; ++n) scale(cdiv(n, 16), x, std::span(out).last(n), n, 3.0, named("BLOCK", 16));
      });
  }
  EXPECT_THAT(outs, Each(Each(3)));
}

TEST(Api, RefusesAnIntegerThatWouldWrap) {
  Kernel put = kernel_of("@triton.jit\ndef put(out, n: tl.int32):\n    tl.store(out, n)\n", "put");
  std::vector<int64_t> out(1);
  put(1, out, size_t{2'000'000'000});
  EXPECT_THAT([&] { put(1, out, size_t{3'000'000'000}); }, is_refused("3000000000 does not fit int32"));
  EXPECT_EQ(out[0], 2'000'000'000);
}

TEST(Api, NeverWritesToConstElements) {
  Kernel scale = kernel_of(scale_source, "scale");
  const std::vector<float> x(64, 1);
  std::vector<float> out(64);
  scale(1, x, out, 64);
  EXPECT_THAT([&] { scale(1, x, x, 64); }, is_refused("argument 'out' is read-only"));
  EXPECT_THAT(
      [&] { autotune(scale, {{named("BLOCK", 64)}, {named("BLOCK", 128)}}, {.reset_to_zero = {"x"}})(1, x, out, 64); },
      is_refused("cannot clear 'x'"));
  EXPECT_THAT(x, Each(1));
  EXPECT_THAT(out, Each(2));
}

TEST(Api, ConfigsAndGridsOutliveWhatTheyWereMadeFrom) {
  Kernel put = kernel_of(R"(
@triton.jit
def put(out, SHAPE: tl.constexpr, MODE: tl.constexpr):
    tl.static_assert(MODE == "longer than a small string")
    tl.store(out + tl.program_id(0), SHAPE[0] - SHAPE[1])
)",
                         "put");
  Config config{named("SHAPE", tuple({64, 24})), named("MODE", std::string("longer than a small string"))};
  Grid grid = [count = std::make_shared<int>(2)](const Arguments&) { return *count; };
  std::vector<int> out(3);
  autotune(put, {config})(grid, out);
  EXPECT_THAT(out, ElementsAre(40, 40, 0));
}

TEST(Api, ABufferThatWasMovedFromIsEmpty) {
  std::optional<Buffer<float>> first(std::in_place, Device::cpu(), 4);
  Buffer<float> second = std::move(*first);
  EXPECT_EQ(first->size(), 0);
  EXPECT_EQ(first->data(), nullptr);
  EXPECT_EQ(second.size(), 4);
}

constexpr std::string_view tuned_source = R"(
@triton.autotune([triton.Config({"BLOCK": size}) for size in (8, 16, 32)], key=["n"], reset_to_zero=["count"])
@triton.heuristics({"EVEN": lambda given: given["n"] % given["BLOCK"] == 0})
@triton.jit
def bump(x, count, n, BLOCK: tl.constexpr, EVEN: tl.constexpr):
    tl.static_assert(BLOCK != 8)
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = None if EVEN else i < n
    tl.store(x + i, tl.load(x + i, inside) + 1, inside)
    tl.atomic_add(count, tl.sum((i < n).to(tl.int32)))
)";

TEST(Api, FollowsAFilesDecoratorsAndLeavesNoTraceOfTrials) {
  Kernel bump = kernel_of(tuned_source, "bump");
  int launches = 0;
  auto grid = [&](const Arguments& given) {
    ++launches;
    EXPECT_NE(given["BLOCK"], 8);
    EXPECT_EQ(given["EVEN"], given["n"] % given["BLOCK"] == 0);
    return cdiv(given["n"], given["BLOCK"]);
  };
  for (int n : {64, 50}) {
    std::vector<int> x(64), count{99};
    bump(grid, x, count, n);
    EXPECT_EQ(count[0], n);
    launches = 0;
    bump(grid, x, count, n);
    EXPECT_EQ(launches, 1);
    EXPECT_EQ(std::ranges::count(x, 2), n);
    EXPECT_EQ(std::ranges::count(x, 0), 64 - n);
    EXPECT_THAT([&] { bump(grid, x, count, n, named("BLOCK", 16)); }, is_refused("BLOCK"));
  }
}

TEST(Api, AutotuningPicksTheFastest) {
  setenv("TRITON_CACHE_AUTOTUNING", "0", 1);
  Kernel spin = kernel_of(R"(
@triton.jit
def spin(x, TURNS: tl.constexpr):
    tl.static_assert(TURNS > 0, "it must turn")
    for _ in range(TURNS):
        tl.atomic_add(x, 1)
)",
                          "spin");
  std::vector<Config> configs{{named("TURNS", 3000000)}, {named("TURNS", 2)}, {named("TURNS", 0)}};
  std::vector<int> x{10};
  autotune(spin, configs)(1, x);
  EXPECT_EQ(x[0], 12);

  Argument unbounded = x;
  unbounded.storage = nullptr;
  autotune(spin, configs)(1, unbounded);
  EXPECT_EQ(x[0], 14);
  EXPECT_THAT([&] { autotune(spin, {configs[2]})(1, x); }, fails_with(TEGULA_ERROR_STATIC_ASSERT, "it must turn"));
  EXPECT_THAT([&] { autotune(spin, configs, {.key = {"m"}}); }, is_refused("no parameter 'm'"));
  EXPECT_EQ(x[0], 14);
  unsetenv("TRITON_CACHE_AUTOTUNING");
}

}  // namespace
}  // namespace api_testing
