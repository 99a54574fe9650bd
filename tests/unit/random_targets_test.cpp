#include <gtest/gtest.h>

#include "gpu/pipeline.h"
#include "ir/verify.h"
#include "nvidia/target.h"
#include "passes/passes.h"
#include "random_function.h"
#include "simulator/simulator.h"

namespace tegula::testing {
namespace {

TEST(RandomFunctions, MeanTheSameOnTheSimulator) {
  auto verify = [](std::string_view, const ir::Function& result) { ir::verify(result); };
  for (int seed = 0; seed < 200; ++seed) {
    RandomFunction random(seed, {.scale = 1 << seed % 4});
    ir::Options options{.num_warps = 1 << seed / 4 % 4, .guards = false};
    gpu::Program program =
        gpu::compile(passes::optimize(random.function, verify), nvidia::target(seed % 3 ? 90 : 80), options, verify);
    auto simulate = [&](std::span<const uint64_t> arguments) { simulator::run(program.function, {arguments}); };
    ASSERT_TRUE(random.run(simulate) == random.run(random.function)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace tegula::testing
