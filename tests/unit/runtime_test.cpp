#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/artifact.h"
#include "runtime/kernel.h"
#include "support/sha256.h"

namespace tegula::runtime {
namespace {

using compiler::Artifact;
using testing::ElementsAre;

TEST(Sha256, MatchesTheStandardsExamples) {
  EXPECT_EQ(sha256(""), "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855");
  EXPECT_EQ(sha256("abc"), "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad");
  EXPECT_EQ(sha256("abcdbcdecdefdefgefghfghighijhijkijkljklmklmnlmnomnopnopq"),
            "248d6a61d20638b8e5c026930c3e6039a33ce45964ff2167f6ecedd419db06c1");
  EXPECT_EQ(sha256(std::string(1000000, 'a')), "cdc76e5c9914fb9281a1c7e284d73e67f1809a48a497200e046d39ccc7112cd0");
}

/// (a, b, n): persistent, with `a` and `b` disjoint, `n` from -5 to 100, and a map of `n` elements at `a`.
Artifact guarded_artifact() {
  using Kind = ir::Term::Kind;
  Artifact artifact{
      .name = "kernel", .target = compiler::parse_target("sm_80@sm_90"), .code = std::string("\0\xff", 2)};
  artifact.parameters = {{"a", true, true, false}, {"b", true, false, true}, {"n"}};
  artifact.recipe = {.terms = {{.kind = Kind::Argument}, {.kind = Kind::Argument, .bits = 32, .number = 2}},
                     .range_guards = {{1, -5, 100}},
                     .disjoint_guards = {{0, 1}},
                     .tensor_maps = {{.address = 0, .extents = {1}, .box = {64}, .rank = 1, .element_bytes = 2}},
                     .persistent = true};
  return artifact;
}

TEST(Artifact, SurvivesSerialisation) {
  std::string bytes = serialize(guarded_artifact());
  Artifact copy = compiler::deserialize(bytes).value_or(Artifact{});
  EXPECT_EQ(serialize(copy), bytes);
  EXPECT_EQ(copy.target, guarded_artifact().target);
  EXPECT_EQ(copy.recipe.range_guards.at(0).least, -5);
  EXPECT_EQ(copy.recipe.tensor_maps.at(0).box[0], 64U);
}

TEST(Artifact, AnyDamageIsNoticed) {
  std::string bytes = serialize(guarded_artifact());
  for (size_t i = 0; i < bytes.size(); ++i) {
    std::string flipped = bytes;
    flipped[i] ^= 1;
    EXPECT_FALSE(compiler::deserialize(flipped));
    EXPECT_FALSE(compiler::deserialize(bytes.substr(0, i)));
  }
}

struct Seen {
  std::vector<uint64_t> arguments;
  std::vector<ir::TensorMap> maps;
  ir::Grid grid{};
};

/// Notes what its one module is asked to run.
class NotingDevice : public Device {
 public:
  struct NotingModule : Module {
    explicit NotingModule(Seen& into) : seen(into) {}
    void run(const Launch& launch, std::span<const ir::TensorMap> maps) const override {
      seen = {{launch.arguments.begin(), launch.arguments.end()}, {maps.begin(), maps.end()}, launch.grid};
    }
    int64_t resident_blocks(Stream) const override { return 10; }
    Seen& seen;
  };

  std::unique_ptr<Module> load(const Artifact&) override { return std::make_unique<NotingModule>(seen); }
  const DeviceProperties& properties() const override { return host_device().properties(); }
  uint64_t allocate(size_t) override { return 0; }
  void release(uint64_t) noexcept override {}
  bool can_access(uint64_t) override { return true; }
  void copy(uint64_t, uint64_t, size_t, Stream) override {}
  void zero(uint64_t, size_t, Stream) override {}
  void order(Stream, Stream) override {}
  bool is_capturing(Stream) override { return false; }
  std::unique_ptr<Event> make_event() override { return nullptr; }
  void synchronize() override {}

  Seen seen;
};

class GuardedKernel : public testing::Test {
 protected:
  bool launch(uint64_t n, Storage second, ir::Grid grid) {
    uint64_t arguments[] = {1024, 4096, n};
    Storage storage[] = {{1024, 4096}, second, {}};
    return kernel.launch({arguments, storage, grid});
  }

  NotingDevice device;
  Kernel kernel{guarded_artifact(), device};
};

TEST_F(GuardedKernel, GetsWhatItsRecipeAsksFor) {
  EXPECT_THAT(kernel.storage_needed(), ElementsAre(0, 1));
  ASSERT_TRUE(launch(100, {4096, 5000}, {2, 1, 3}));
  EXPECT_THAT(device.seen.arguments, ElementsAre(1024, 4096, 100, 2, 1, 3));
  EXPECT_THAT(device.seen.grid, ElementsAre(6, 1, 1));
  EXPECT_EQ(device.seen.maps.at(0).address, 1024U);
  EXPECT_EQ(device.seen.maps.at(0).extents[0], 100U);
  ASSERT_TRUE(launch(100, {4096, 5000}, {1U << 30, 1U << 30, 1U << 30}));
  EXPECT_THAT(device.seen.grid, ElementsAre(10, 1, 1));
}

TEST_F(GuardedKernel, DoesNotRunWhenAGuardFails) {
  EXPECT_FALSE(launch(101, {4096, 5000}, {1, 1, 1}));
  EXPECT_FALSE(launch(100, {4095, 5000}, {1, 1, 1}));
  EXPECT_FALSE(launch(100, {}, {1, 1, 1}));
  EXPECT_TRUE(launch(101, {}, {1, 0, 1}));
  EXPECT_TRUE(device.seen.arguments.empty());
}

}  // namespace
}  // namespace tegula::runtime
