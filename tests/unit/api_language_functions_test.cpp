// Each typed function of language.hpp calls the right builtin, with its arguments in the right places.

#include <gmock/gmock.h>

#include <tegula/language.hpp>

namespace {

using namespace tegula::language;
using Expectation = std::pair<Tile<double>, std::vector<double>>;

template <typename T>
Expectation is(const Tile<T>& tile, std::vector<double> expected) {
  return {reshape(cast<double>(tile), {-1}), std::move(expected)};
}

/// `body` gets eight zeros to work in.
void check(std::vector<Expectation> (*body)(Ptr<int>)) {
  std::vector<double> expected, out(100);
  auto write = [&](Ptr<double> place, Ptr<int> scratch) {
    expected.clear();
    for (const auto& [tile, values] : body(scratch)) {
      store(place + expected.size() + arange(0, std::ssize(values)), tile);
      expected.insert(expected.end(), values.begin(), values.end());
    }
  };
  std::vector<int> scratch(8);
  kernel("check", write, {"out", "scratch"})(1, out, scratch);
  out.resize(expected.size());
  EXPECT_THAT(out, testing::Pointwise(testing::DoubleNear(1e-5), expected));
}

TEST(LanguageFunctions, Math) {
  check([](Ptr<int> zero) -> std::vector<Expectation> {
    auto x = load(zero) + 1.5;
    auto square = full<float>({16, 16}, x);
    auto bytes = cast<tegula::Float8E4M3>(square);
    auto uniform = rand(7, arange(0, 4096)), normal = randn(load(zero), arange(0, 4096));
    return {is(exp(x), {std::exp(1.5)}),
            is(exp2(x), {std::exp2(1.5)}),
            is(log(x), {std::log(1.5)}),
            is(log2(x), {std::log2(1.5)}),
            is(sin(x), {std::sin(1.5)}),
            is(cos(x), {std::cos(1.5)}),
            is(rsqrt(x), {1 / std::sqrt(1.5)}),
            is(erf(x), {std::erf(1.5)}),
            is(10 * floor(x) + ceil(x), {12}),
            is(x % 1, {0.5}),
            is(dot(square, square, Precision::Ieee)[{0, 0}], {36}),
            is(dot(bytes, bytes, square)[{0, 0}], {37.5}),
            is(abs(sum(uniform) - 2048) < 100 && min(uniform) >= 0 && max(uniform) < 1, {1}),
            is(abs(sum(normal * normal) - 4096) < 400, {1})};
  });
}

TEST(LanguageFunctions, ShapesAndReductions) {
  check([](Ptr<int> zero) -> std::vector<Expectation> {
    auto x = reshape(arange(1, 7) + multiple_of(load(zero), 16), {2, 3});
    return {is(permute(x, {1, 0}), {1, 4, 2, 5, 3, 6}),
            is(broadcast_to(num_programs(1), {2}), {1, 1}),
            is(gather(x, 2 - x % 3, 1), {2, 1, 3, 5, 4, 6}),
            is(cat(x, x, 1)[{0, Slice{.step = -2}}], {3, 1, 2}),
            is(min(x, 1), {1, 4}),
            is(argmax(x, 0), {1, 1, 1}),
            is(cumprod(x, 1, Direction::Backward), {6, 6, 3, 120, 30, 6}),
            is(scan(x[0], 0, [](auto a, auto b) { return a | b; }, Direction::Backward), {3, 3, 3})};
  });
}

TEST(LanguageFunctions, AtomicsAndPointers) {
  check([](Ptr<int> cell) -> std::vector<Expectation> {
    Ptr<const int> next = cell + 1;
    store(cell + 1, 9);
    return {is(atomic_xchg(cell, 12), {0}),
            is(atomic_and(cell, 6, none, Order::Acquire, Scope::Program), {12}),
            is(atomic_or(cell, 3, true, Order::Release, Scope::System), {4}),
            is(atomic_xor(cell, 2), {7}),
            is(atomic_min(cell, -1), {5}),
            is(atomic_cas(cell, -1, 8), {-1}),
            is(load(where(arange(0, 2) == 0, next, next - 1)), {9, 8}),
            is(load(1 + cell.to<int64_t>().to<const uint32_t*>()), {9}),
            is(next == cell + 1, {1})};
  });
}

}  // namespace
