#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "api_testing.h"

namespace api_testing {
namespace {

using namespace tegula;

constexpr std::string_view source = R"(
@triton.autotune([triton.Config({"BLOCK": size}) for size in (8, 16)], key=["VALUE"], rep=1)
@triton.heuristics({"TWICE": lambda given: 2 * given["VALUE"]})
@triton.jit
def fill(out, VALUE: tl.constexpr, BLOCK: tl.constexpr, TWICE: tl.constexpr):
    tl.store(out + tl.arange(0, BLOCK), TWICE)
)";

TEST(Api, AChildCanUseAKernelThatAnotherThreadWasTuning) {
  Kernel fill = kernel_of(source, "fill");
  auto is_right = [&](int value) {
    std::vector<int32_t> out(16);
    fill(1, out, value);
    return out[0] == 2 * value;
  };
  std::atomic<bool> done = false;
  std::thread tuner([&] {
    for (int value = getpid(); !done; ++value) EXPECT_TRUE(is_right(value));
  });
  for (int round = 1; round <= 4; ++round) {
    usleep(2000);
    pid_t child = fork();
    if (child == 0) {
      alarm(60);
      _exit(is_right(-round) ? 0 : 1);
    }
    int status = -1;
    waitpid(child, &status, 0);
    EXPECT_EQ(status, 0);
  }
  done = true;
  tuner.join();
}

}  // namespace
}  // namespace api_testing
