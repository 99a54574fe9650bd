// A mistake in a kernel that is written in C++, or with builder.h, is an error that names its line.

#include <gmock/gmock.h>

#include <tegula/language.hpp>

namespace {

using namespace tegula::language;
using testing::AllOf;
using testing::HasSubstr;
using testing::StartsWith;
using Int = Tile<int>;

template <typename... Values>
std::string error_of(const tegula::Kernel& wrong, Values&&... values) {
  try {
    wrong(1, values...);
  } catch (const tegula::Error& error) {
    return error.what();
  }
  return "no error";
}

std::string error_of(void (*body)(Int)) {
  return error_of(kernel("wrong", [=](Ptr<int>, Int n) { body(n); }, {"out", "n"}), std::vector<int>(1), 5);
}

auto says(const char* text, int lines_above = 0, Place place = Place::current()) {
  return AllOf(StartsWith(std::string(place.file_name()) + ":" + std::to_string(place.line() - lines_above) + ":"),
               HasSubstr(text));
}

TEST(LanguageMistakes, TheLineIsNamed) {
  EXPECT_THAT(error_of([](Int) { arange(0, 3) + arange(0, 2); }), says("do not broadcast"));
  EXPECT_THAT(error_of([](Int) { argmax(arange(0, 3), 1); }), says("invalid axis"));
  EXPECT_THAT(error_of([](Int n) { n[0]; }), says("too many indices"));
  EXPECT_THAT(error_of([](Int n) { assume(n.to<int8_t>() < 300); }), says("300 is out of range for int8"));
  EXPECT_THAT(error_of([](Int n) { n.to<uint64_t>() + -1; }), says("-1 is out of range for uint64"));
  EXPECT_THAT(error_of([](Int n) { call("lod", {n}); }), says("no function 'lod'"));
  EXPECT_THAT(error_of([](Int n) { n + Int(); }), says("was never set"));
  EXPECT_THAT(error_of([](Int) { when(arange(0, 2) < 1, [] {}); }), says("a branch"));
  EXPECT_THAT(error_of([](Int n) { n / arange(3, 0).shape().at(0); }), says("tl.arange"));
}

TEST(LanguageMistakes, AValueCannotLeaveItsScope) {
  auto from_loop = [](Int n) {
    std::vector<Int> all;
    for (const auto& i : range(n)) all.push_back(i);
    n + all[0];
  };
  EXPECT_THAT(error_of(from_loop), HasSubstr("loop on line"));
  auto from_branch = [](Int n) {
    std::optional<Int> made;
    when(n > 0, [&] { made.emplace(n + 1); });
    n + *made;
  };
  EXPECT_THAT(error_of(from_branch), says("was made inside the branch", 2));
  auto on_one_side = [](Int n) {
    Int set;
    when(n > 0, [&] { set = n; });
    n + set;
  };
  EXPECT_THAT(error_of(on_one_side), says("is set on only one side", 2));
  auto only_in_loop = [](Int n) {
    Int last;
    for (const auto& i : range(n)) last = i;
    n + last;
  };
  EXPECT_THAT(error_of(only_in_loop), says("is set only inside the loop", 2));
}

TEST(LanguageMistakes, AValueCannotLeaveItsKernel) {
  static std::optional<Int> kept;
  static Int outside;
  EXPECT_EQ(error_of([](Int n) { kept.emplace(n); }), "no error");
  EXPECT_THAT(error_of([](Int n) { n + Int(*kept); }), says("was made outside this kernel"));
  EXPECT_THAT(error_of([](Int n) { outside = n; }), HasSubstr("was made outside this kernel"));
  EXPECT_THAT([] { *kept + 1; }, testing::ThrowsMessage<tegula::Error>(says("only inside a kernel")));
}

TEST(LanguageMistakes, LoopsCarryOnlyTilesOfOneShape) {
  auto grows = [](Int n) {
    for (const auto& i : range(n)) n += arange(0, 4) * i;
  };
  EXPECT_THAT(error_of(grows), says("but int32[4] after an iteration", 2));
  auto counts = [](Int n) {
    int offset = 0;
    for (const auto& i : range(n)) n += i + offset++;
  };
  EXPECT_THAT(error_of(counts), says("a run-time loop carries only tiles", 2));
  auto walks = [](Int n) {
    Int both[] = {n, n + 1};
    const Int* next = both;
    for (const auto& i : range(n)) n += i * *next++;
  };
  EXPECT_THAT(error_of(walks), says("a run-time loop carries only tiles", 2));
  auto breaks = [](Int n) {
    for (const auto& i : range(n))
      if (i.shape().empty()) break;
  };
  EXPECT_THAT(error_of(breaks), says("cannot leave a run-time loop", 3));
}

TEST(LanguageMistakes, ACombinerIsClosed) {
  auto reads = [](Int n) { reduce(arange(0, 4), 0, [&](Int a, Int b) { return a + b + n; }); };
  EXPECT_THAT(error_of(reads), says("only its arguments and constants", 1));
  auto writes = [](Int n) { reduce(arange(0, 4), 0, [&](Int a, Int b) { return n = a + b; }); };
  EXPECT_THAT(error_of(writes), says("cannot assign to a variable outside it", 1));
}

TEST(LanguageMistakes, AnExceptionBecomesAnError) {
  auto throws = [](Int n) {
    for (const auto& i : range(n))
      reduce(arange(0, 4) + i, 0, [](Int a, Int b) {
        when(a < b, [] { throw std::length_error("deep"); });
        return a;
      });
  };
  EXPECT_THAT(error_of(throws), says("deep", 4));
}

TEST(LanguageMistakes, ArgumentsMustHaveTheirParametersTypes) {
  tegula::Kernel typed = kernel("typed", [](Ptr<const float>, uint8_t) {}, {"x", "BLOCK"});
  EXPECT_THAT(error_of(typed, std::vector<double>(1), 1), HasSubstr("'x' must be const_pointer<fp32>"));
  EXPECT_THAT(error_of(typed, std::vector<float>(1), 256), HasSubstr("'BLOCK' must be a constant uint8"));
  EXPECT_THAT(error_of(typed, std::vector<float>(1), "a"), HasSubstr("'BLOCK' must be a constant uint8"));
}

TEST(LanguageMistakes, AScalarIsNeverCutToFit) {
  tegula::Kernel typed = kernel("typed", [](Ptr<float>, Int) {}, {"x", "count"});
  std::vector<float> x(1);
  EXPECT_THAT(error_of(typed, x, 1.5), HasSubstr("count"));
  EXPECT_THAT(error_of(typed, x, int64_t{1} << 40), HasSubstr("count"));
  EXPECT_THAT(error_of(typed, x, x), HasSubstr("count"));
  EXPECT_THAT(error_of(typed, x, nullptr), HasSubstr("count"));
}

TEST(LanguageMistakes, AssertsAndOverflowAreCheckedWhenDebugging) {
  auto body = [](Ptr<int> out, Int n) {
    device_assert(n != 3, "three");
    store(out, n * n);
  };
  tegula::Kernel square = kernel("square", body, {"out", "n"});
  std::vector<int> out(1);
  auto debug = tegula::named("debug", true);
  EXPECT_EQ(error_of(square, out, 3), "no error");
  EXPECT_THAT(error_of(square, out, 3, debug), AllOf(HasSubstr("three"), HasSubstr(__FILE_NAME__)));
  EXPECT_THAT(error_of(square, out, 1 << 20, debug), HasSubstr("overflows"));
}

TEST(LanguageMistakes, TheBuilderSurvivesCallsOutOfOrder) {
  EXPECT_THAT(error_of([](Int) { tegula_build_else(); }), HasSubstr("no branch has begun"));
  EXPECT_THAT(error_of([](Int) { tegula_build_repeat(0); }), HasSubstr("no loop has begun"));
  EXPECT_THAT(error_of([](Int n) { tegula_build_for(n.handle()); }), HasSubstr("a loop needs a range"));
  EXPECT_THAT(error_of([](Int n) { tegula_build_if(n.handle()); }), HasSubstr("before the end of the branch"));
  EXPECT_THAT(error_of([](Int n) { tegula_build_while(n.handle()), tegula_build_end_if(); }),
              HasSubstr("has not ended"));
  EXPECT_THAT(error_of([](Int n) { tegula_build_if(n.handle() + 1000); }), HasSubstr("outside this kernel"));
  EXPECT_THAT(error_of([](Int) { tegula_build_call(nullptr, nullptr, nullptr, 0); }), HasSubstr("is NULL"));
  EXPECT_EQ(tegula_build_call("debug_barrier", nullptr, nullptr, 0), 0u);
}

}  // namespace
