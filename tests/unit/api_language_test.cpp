// Kernels written in C++ give the right numbers.

#include <gmock/gmock.h>

#include <tegula/language.hpp>

namespace {

using namespace tegula::language;
using tegula::BFloat16;
using tegula::Half;
using testing::ElementsAre;
using Int = Tile<int>;

/// The `size` elements of the tile that `body` gives for a run-time `n`.
template <typename T>
std::vector<T> evaluate(int n, int size, Tile<T> (*body)(Int)) {
  auto write = [=](Ptr<T> out, Int n) { store(out + arange(0, size), reshape(body(n), {size})); };
  tegula::Buffer<T> out(tegula::Device::best(), size);
  kernel("evaluate", write, {"out", "n"})(1, out, n);
  return out.read();
}

template <typename T>
T scalar(int n, Tile<T> (*body)(Int)) {
  return evaluate(n, 1, body)[0];
}

template <typename X>
X mixed(X x, X i) {
  x *= 3;
  x -= i;
  return ((x / 2 + x % 4 * 100 - (1 << i)) ^ (~x & 5)) | (-x >> 3);
}

TEST(Language, OperatorsMeanWhatTheyDoInCpp) {
  EXPECT_THAT(evaluate<int>(-7, 3, [](Int n) { return mixed(n + arange(0, 3), arange(0, 3)); }),
              ElementsAre(mixed(-7, 0), mixed(-6, 1), mixed(-5, 2)));
  auto tests = [](Int n) {
    auto i = arange(0, 6);
    return where((i != n && 1 <= i && !(i.to<int64_t>() == n + 1)) || 0 == i - 3, i, -1);
  };
  EXPECT_THAT(evaluate<int>(2, 6, tests), ElementsAre(-1, 1, -1, 3, 4, 5));
}

TEST(Language, ConstantsKeepAllTheirBits) {
  EXPECT_EQ(scalar<double>(3, [](Int n) { return maximum(n.to<double>() * 0, 0.1); }), 0.1);
  EXPECT_EQ(scalar<int>(1, [](Int n) { return (n.to<double>() / 10 == 0.1).to<int>(); }), 1);
  EXPECT_EQ(scalar<uint64_t>(3, [](Int n) { return UINT64_MAX - n.to<uint64_t>(); }), UINT64_MAX - 3);
  EXPECT_EQ(scalar<float>(3, [](Int n) { return n.to<Half>() / 2; }), 1.5f);
  EXPECT_EQ(scalar<uint32_t>(1, [](Int n) { return bit_cast<uint32_t>(n * 1.0); }), 0x3F800000u);
}

Int table() { return arange(0, 3)[{all, none}] * 10 + arange(0, 4)[none]; }

TEST(Language, IndicesAddCutAndPickAxes) {
  EXPECT_THAT(evaluate<int>(2, 2, [](Int n) { return table()[{n, Slice{1, 3}}]; }), ElementsAre(21, 22));
  EXPECT_THAT(evaluate<int>(0, 3, [](Int) { return trans(table())[-1]; }), ElementsAre(3, 13, 23));
  EXPECT_EQ(scalar<int>(0, [](Int) { return Int(table().shape() == Shape{3, 4}); }), 1);
  auto regroup = [](Int) { return cat(split(join(arange(0, 2), arange(5, 7))).second, arange(0, 2)); };
  EXPECT_THAT(evaluate<int>(0, 4, regroup), ElementsAre(5, 6, 0, 1));
}

TEST(Language, LoopsCarryWhatTheyAssignTo) {
  auto fibonacci = [](Int n) {
    Tile<int64_t> a = 0, b = 1;
    for ([[maybe_unused]] const auto& i : range(n)) {
      a += b;
      std::swap(a, b);
    }
    return a;
  };
  EXPECT_EQ(scalar<int64_t>(0, fibonacci), 0);
  EXPECT_EQ(scalar<int64_t>(1, fibonacci), 1);
  EXPECT_EQ(scalar<int64_t>(50, fibonacci), 12586269025);

  auto nested = [](Int n) {
    std::vector<Int> sums(2, Int(0));
    Int before = sums[0];
    for (const auto& i : range(n, 0, -2))
      for (const auto& j : range(0, i, 1, {.loop_unroll_factor = 2}))
        for (int k = 0; k < 2; ++k) sums[k] += j * (k + 1);
    return 100 * sums[0] + sums[1] + before;
  };
  EXPECT_EQ(scalar<int>(5, nested), 1326);
}

TEST(Language, AnAssignmentIsCarriedEvenIfTheFirstIterationSkipsIt) {
  auto late = [](Int n) {
    Mask is_warm = false;
    Int sum = 0, step = 0, drift = 0;
    for (const auto& i : range(n)) {
      when(is_warm, [&] { sum += i; });
      is_warm = true;
      drift += step;
      step += 100;
    }
    return sum + drift;
  };
  EXPECT_EQ(scalar<int>(4, late), 6 + 600);
}

TEST(Language, WhileLoopsAndBranchesNest) {
  auto collatz_steps = [](Int n) {
    Int steps = 0;
    while_loop([&] { return n != 1; },
               [&] {
                 Int next;
                 when(n % 2 == 0, [&] { next = n / 2; }, [&] { next = 3 * n + 1; });
                 n = next;
                 steps += 1;
               });
    return steps;
  };
  EXPECT_EQ(scalar<int>(27, collatz_steps), 111);
  EXPECT_EQ(scalar<int>(1, collatz_steps), 0);
}

TEST(Language, OnlyTheTakenSideOfAKnownBranchHasAnEffect) {
  auto body = [](Ptr<int> out, Int n) { when(n == 1, [&] { store(out, 7); }, [&] { store(out + 1, n); }); };
  tegula::Kernel choose = kernel("choose", body, {"out", "n"});
  std::vector<int> one(2), two(2);
  choose(1, one, 1);
  choose(1, two, 2);
  EXPECT_THAT(one, ElementsAre(7, 0));
  EXPECT_THAT(two, ElementsAre(0, 2));
}

TEST(Language, CodeThatCannotRunMayMeetImpossibleNumbers) {
  auto guarded = [](Int n) {
    Int sum = 0, at = 9;
    when(n > 1, [&] {
      for (const auto& i : range(0, 10, n - 1)) sum += i + 6 / (n - 1);
    });
    for (const auto& i : range(Tile<int8_t>(3))) {
      when(i > 0, [&] { sum += arange(100, 104)[at]; });
      at = bit_cast<uint8_t>(i).to<int>();
    }
    return sum;
  };
  EXPECT_EQ(scalar<int>(1, guarded), 201);
  EXPECT_EQ(scalar<int>(6, guarded), 208);
}

TEST(Language, ScalarsTakeTheirParametersTypes) {
  auto body = [](Ptr<double> out, Tile<int64_t> wide, Tile<double> exact, Tile<Half> narrow, Mask flag,
                 std::optional<Int> maybe) {
    store(out, (wide << 40).to<double>());
    store(out + 1, exact);
    store(out + 2, narrow.to<double>(), flag);
    store(out + 3, maybe.value_or(Int(-1)).to<double>());
  };
  tegula::Kernel convert = kernel("convert", body, {"out", "wide", "exact", "narrow", "flag", "maybe"});
  std::vector<double> out(4);
  convert(1, out, 3, 0.1, 0.1, true, 7);
  EXPECT_THAT(out, ElementsAre(0x3p40, 0.1, Half(0.1), 7));
  convert(1, out, 1, 1, 1, false, nullptr);
  EXPECT_THAT(out, ElementsAre(0x1p40, 1, Half(0.1), -1));
}

TEST(Language, ReductionsAndScansTakeLambdas) {
  EXPECT_EQ(scalar<int>(2, [](Int n) { return reduce(arange(1, 5) * n, 0, [](Int a, Int b) { return a * b; }); }), 384);
  // Horner's rule as a scan of affine maps, which do not commute.
  auto digits = [](Int n) {
    auto compose = [](Int a, Int b, Int c, Int d) { return std::tuple(a * c, b * c + d); };
    return std::get<1>(scan(std::tuple(full<int>({4}, n), arange(1, 5)), 0, compose));
  };
  EXPECT_THAT(evaluate<int>(10, 4, digits), ElementsAre(1, 12, 123, 1234));
  EXPECT_EQ(scalar<int>(100, [](Int n) { return sum(full<int8_t>({4}, n.to<int8_t>())); }), 400);
  EXPECT_EQ(scalar<int>(2, [](Int n) { return argmin(abs(arange(0, 6) - n)); }), 2);
  EXPECT_THAT(evaluate<int>(3, 4, [](Int n) { return cumsum(sort(arange(0, 4) * n % 4, 0, Direction::Backward)); }),
              ElementsAre(3, 5, 6, 6));
}

TEST(Language, MathAndProducts) {
  EXPECT_EQ(scalar<float>(3, [](Int n) { return call<float>("libdevice.pow", {2.0, n.to<float>()}); }), 8);
  EXPECT_NEAR(scalar<Half>(2, [](Int n) { return tanh(n.to<Half>()); }), std::tanh(2), 1e-3);
  EXPECT_EQ(scalar<float>(9, [](Int n) { return clamp(fma(sqrt(n.to<float>()), 2, 0.5), 0, 7); }), 6.5);
  auto gram = [](Int) { return dot(table().to<int8_t>(), trans(table()).to<int8_t>())[0]; };
  EXPECT_THAT(evaluate<int>(0, 3, gram), ElementsAre(14, 74, 134));
}

enum class Count : uint8_t { Programs, Sevens };

void count(Ptr<int> bins, const std::optional<Ptr<int>>& top, Count what, std::string_view unit, double scale) {
  auto id = program_id(0);
  atomic_add(bins + id % 3, static_cast<int>(unit.size() * scale), what == Count::Programs || id % 7 == 0,
             Order::Relaxed);
  if (top) atomic_max(*top, id);
}

TEST(Language, PlainParametersAreConstants) {
  tegula::Kernel counter = kernel("count", count, {"bins", "top", "WHAT", "UNIT", "SCALE"});
  std::vector<int> bins(3), top(1);
  counter(30, bins, top, Count::Programs, "ab", 0.5);
  counter(15, bins, nullptr, Count::Sevens, "abc", 100);
  EXPECT_THAT(bins, ElementsAre(310, 310, 310));
  EXPECT_THAT(top, ElementsAre(29));
}

/// The type that the front end gives, before any conversion to the type that C++ expects.
tegula::DType type_of_call(const char* function, std::initializer_list<Value> arguments) {
  Place place = Place::current();
  return tegula::DType(
      detail::read(detail::apply(".dtype", {detail::apply(function, arguments, place)}, place).value).dtype);
}

Value sample(tegula::DType type) { return detail::apply("zeros", {Shape{2}, type}, Place::current()); }

void expect_type(const char* function, tegula::DType a, tegula::DType b, tegula::DType expected) {
  bool takes_one = b == tegula::DType{};
  EXPECT_EQ(takes_one ? type_of_call(function, {sample(a)}) : type_of_call(function, {sample(a), sample(b)}), expected)
      << function << " of " << static_cast<int>(a) << " and " << static_cast<int>(b);
}

template <typename... T>
struct TypeRules {
  template <typename A>
  static void check_row() {
    using namespace detail;
    using tegula::dtype_of;
    (expect_type("*", dtype_of<A>, dtype_of<T>, dtype_of<Common<Tile<A>, Tile<T>>>), ...);
    if (Float<A>) (expect_type("/", dtype_of<A>, dtype_of<T>, dtype_of<Quotient<Tile<A>, Tile<T>>>), ...);
    expect_type("sum", dtype_of<A>, {}, dtype_of<Summed<A>>);
    expect_type("max", dtype_of<A>, {}, dtype_of<Widened<A>>);
    expect_type("cumsum", dtype_of<A>, {}, dtype_of<Summed<WithoutBFloat16<A>>>);
    EXPECT_EQ(type_of_call("+", {sample(dtype_of<A>), 1}), (dtype_of<Common<Tile<A>, int>>));
    EXPECT_EQ(type_of_call("+", {sample(dtype_of<A>), 0.5}), (dtype_of<Common<Tile<A>, double>>));
  }
  static void check(Ptr<int>) { (check_row<T>(), ...); }
};

TEST(Language, TheCppCompilerAndTheFrontEndAgreeOnTypes) {
  using Rules = TypeRules<bool, int8_t, uint8_t, int16_t, uint16_t, int, uint32_t, int64_t, uint64_t, Half, BFloat16,
                          float, double>;
  std::vector<int> unused(1);
  kernel("types", Rules::check, {"unused"})(1, unused);
}

template <typename P, typename V>
concept Stores = requires(P pointer, V value) { store(pointer, value); };
template <typename A, typename B>
concept Accumulates = requires(A a, B b) { a += b; };
template <typename A, typename B>
concept Multiplies = requires(A a, B b) { dot(a, b); };
template <typename A>
concept Steers = requires(A a) { a ? 1 : 2; };

static_assert(Stores<Ptr<Half>, Tile<Half>> && Stores<Ptr<Half>, double> && !Stores<Ptr<Half>, Tile<float>>);
static_assert(!Stores<Ptr<const float>, Tile<float>> && !Stores<Ptr<int>, double> && !Stores<Int, Int>);
static_assert(Accumulates<Tile<float>, Tile<Half>> && !Accumulates<Tile<Half>, Tile<float>>);
static_assert(Accumulates<Ptr<float>, Int> && !Accumulates<Ptr<float>, Tile<float>> && !Accumulates<Int, double>);
static_assert(Multiplies<Tile<Half>, Tile<Half>> && !Multiplies<Tile<Half>, Tile<float>> && !Multiplies<Int, Int>);
static_assert(!Steers<Mask> && std::convertible_to<Ptr<int>, Ptr<const int>> &&
              !std::convertible_to<Ptr<const int>, Ptr<int>>);

}  // namespace
