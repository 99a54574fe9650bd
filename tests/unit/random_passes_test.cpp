#include <gtest/gtest.h>

#include "analysis/facts.h"
#include "gpu/prepare/passes.h"
#include "ir/rewriter.h"
#include "ir/text.h"
#include "ir/verify.h"
#include "passes/passes.h"
#include "random_function.h"
#include "support/bits.h"
#include "support/text.h"

namespace tegula::testing {
namespace {

using namespace ir;

constexpr int seeds = 1000;

/// The first claim that a value's elements refute, or nothing.
std::string refute(const analysis::ValueFacts& facts, const Type& type, const int64_t* elements) {
  int width = bit_width(type.element);
  for (int64_t at = 0; at < type.elements(); ++at) {
    int64_t element = elements[at];
    if (element < facts.range.least || element > facts.range.most) return concat("range, by ", element);
    if (element % facts.divisibility != 0) return concat("divisibility, by ", element);
    int64_t stride = 1;
    for (int axis = type.rank(); axis-- > 0; stride *= type.shape[axis]) {
      const analysis::AxisFacts& along = facts.axes[axis];
      if (at / stride % type.shape[axis] % along.run == 0) {
        if (element % along.divisibility != 0) return concat("divisibility along ", axis, ", at ", at);
      } else if (!along.step ||
                 low_bits(static_cast<uint64_t>(element) - elements[at - stride] - *along.step, width) != 0) {
        return concat("run along ", axis, ", at ", at);
      }
    }
  }
  return "";
}

TEST(RandomFunctions, ObeyTheirFacts) {
  for (int seed = 0; seed < seeds; ++seed) {
    RandomFunction random(seed, {.observes_all = true});
    const Function& function = random.function;
    verify(function);
    analysis::Facts facts(function);
    std::vector<int64_t> words = random.run(function);
    for (auto [value, offset] : random.observations) {
      if (words[offset] == RandomFunction::untouched) continue;
      const Op* op = function.definition(value);
      ASSERT_EQ(refute(facts.of(value), function.type(value), &words[offset]), "")
          << "seed " << seed << ": " << (op ? print(function, *op) : "a region's argument");
    }
  }
}

TEST(RandomFunctions, KeepTheirMeaningThroughEveryPass) {
  for (int seed = 0; seed < seeds; ++seed) {
    RandomFunction random(seed, {});
    std::vector<int64_t> expected = random.run(random.function);
    auto check = [&](std::string_view pass, const Function& result) {
      verify(result);
      if (!HasFailure()) EXPECT_TRUE(random.run(result) == expected) << "seed " << seed << ", after " << pass;
    };
    check("folding", Rewriter(random.function).run());
    Function expanded = gpu::expand_for_gpu(passes::optimize(random.function, check));
    check("expand", expanded);
    Function padded = gpu::pad_to_powers_of_two(expanded);
    check("pad", padded);
    padded.walk([&](const Op& op) {
      EXPECT_TRUE(op.code != Opcode::Slice && op.code != Opcode::Concat) << "seed " << seed;
      for (Value result : op.results) EXPECT_TRUE(is_power_of_two(padded.type(result).elements())) << "seed " << seed;
    });
    if (HasFailure()) return;
  }
}

}  // namespace
}  // namespace tegula::testing
