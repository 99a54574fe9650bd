// The parameters and decorators of kernels that are read without Python. tests/native compares their code with
// Python's.

#include "standalone/source_file.h"

#include <gmock/gmock.h>

#include <cmath>
#include <thread>

#include "frontend/dtype.h"

namespace tegula::standalone {
namespace {

using frontend::Value;
using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

const frontend::Settings hopper{.backend = "cuda", .architecture = 90};
const frontend::Settings cpu{.backend = "cpu"};

KernelDefinition kernel_under(std::string_view prelude) {
  std::string text = concat("import itertools, torch, triton\nimport triton.language as tl\n", prelude,
                            "\n@triton.jit\ndef kernel(x, n, BLOCK: tl.constexpr):\n    pass\n");
  return SourceFile::parse(text, "test.py").kernel("kernel");
}

std::vector<std::string> spelled(const std::vector<NamedValues>& configs) {
  std::vector<std::string> texts;
  for (const NamedValues& config : configs) {
    std::vector<std::string> items;
    for (const auto& [name, value] : config) items.push_back(concat(name, "=", *value.number()));
    texts.push_back(join(items, " "));
  }
  return texts;
}

Autotuning tuning_of(const KernelDefinition& kernel, const frontend::Settings& settings = hopper) {
  return std::get<Autotuning>(kernel.layers(settings).at(0));
}

TEST(SourceFile, ReadsParameters) {
  SourceFile file = SourceFile::parse(R"(
import torch, tegula as tg
from tegula.language import constexpr as fixed, const, int64, float16, pointer_type
SIZE = 64
@tg.jit(do_not_specialize=["a", 1], do_not_specialize_on_alignment=["c"], debug=True, repr=torch.absent)
def first(a: int64, b: "*kbf16", c: const, d: pointer_type(float16), e: torch.Tensor | None, F: fixed = SIZE * 2): pass
SIZE = 0
def host(): pass
@tg.jit
def another(): pass
)",
                                      "test.py");
  EXPECT_THAT(file.kernel_names(), ElementsAre("first", "another"));
  KernelDefinition kernel = file.kernel("first");
  std::vector<std::string> found;
  for (const KernelParameter& p : kernel.parameters)
    found.push_back(concat(p.name, p.annotation ? concat(" ", *p.annotation) : "", p.is_const ? " const" : "",
                           p.is_constexpr ? " constexpr" : "", p.specializes ? "" : " general",
                           p.specializes_on_alignment ? "" : " unaligned",
                           p.default_value ? concat(" ", *p.default_value->number()) : ""));
  EXPECT_THAT(found, ElementsAre("a int64 general", "b const_pointer<bf16> const general", "c const unaligned",
                                 "d pointer<fp16>", "e", "F constexpr 128"));
  EXPECT_TRUE(kernel.debug);
  EXPECT_THAT([&] { file.kernel("host"); }, ThrowsMessage<Error>(HasSubstr("it has first, another")));
}

TEST(SourceFile, BuildsConfigurationsForEachTarget) {
  KernelDefinition kernel = kernel_under(R"(
def is_hopper():
    target = triton.runtime.driver.active.get_current_target()
    return target.backend == "cuda" and torch.cuda.get_device_capability()[0] == 9
def more():
    for size, warps in itertools.product([32, 64], [8] if is_hopper() else []):
        yield triton.Config(dict(BLOCK=size), num_warps=warps, maxnreg=size * 2)
configs = [triton.Config({"BLOCK": 16}, num_stages=2)]
configs += more()
@triton.autotune(configs, key=["n"], reset_to_zero=["x"], do_bench=torch.utils.timer))");
  Autotuning tuning = tuning_of(kernel);
  EXPECT_THAT(spelled(tuning.configs), ElementsAre("BLOCK=16 num_warps=4 num_ctas=1 num_stages=2",
                                                   "BLOCK=32 num_warps=8 num_ctas=1 num_stages=3 maxnreg=64",
                                                   "BLOCK=64 num_warps=8 num_ctas=1 num_stages=3 maxnreg=128"));
  EXPECT_THAT(tuning.key, ElementsAre("n"));
  EXPECT_THAT(tuning.reset_to_zero, ElementsAre("x"));
  EXPECT_EQ(tuning_of(kernel, cpu).configs.size(), 1);
}

TEST(SourceFile, PrunesWithoutChangingTheConfigurations) {
  Autotuning tuning = tuning_of(kernel_under(R"(
def prune(configs, named_args, **keywords):
    configs[0].num_warps *= 2
    return [c for c in configs if c.kwargs["BLOCK"] <= named_args["n"] and keywords["x"].element_size() == 2]
@triton.autotune([triton.Config({"BLOCK": b}) for b in (16, 64)], ["n"], {"early_config_prune": prune}))"));
  NamedValues arguments{{"x", array_value(frontend::float16, 0)}, {"n", Value::integer(20)}};
  for (int round = 0; round < 2; ++round)
    EXPECT_THAT(spelled(tuning.prune(arguments)), ElementsAre("BLOCK=16 num_warps=8 num_ctas=1 num_stages=3"));
}

TEST(SourceFile, EstimatesWithAModel) {
  auto under = [](std::string_view options) {
    return tuning_of(kernel_under(concat("@triton.autotune([], [], {", options, "})")));
  };
  NamedValues named{{"n", Value::integer(48)}, {"BLOCK", Value::integer(32)}, {"num_warps", Value::integer(4)}};
  Autotuning tuning = under("'perf_model': lambda BLOCK, n, **others: n / BLOCK, 'top_k': 2");
  EXPECT_EQ(tuning.estimate(named), 1.5);
  EXPECT_EQ(std::get<int64_t>(tuning.top_k), 2);
  tuning = under("'perf_model': lambda **all: torch.rand(1), 'top_k': 0.5");
  EXPECT_EQ(tuning.estimate(named), -HUGE_VAL);
  EXPECT_EQ(std::get<double>(tuning.top_k), 0.5);
  EXPECT_FALSE(under("").estimate);
  EXPECT_THAT([&] { under("'perf_model': len, 'top_k': 1.5"); }, ThrowsMessage<Error>(HasSubstr("top_k must be")));
}

TEST(SourceFile, RefusesAHookThatChangesAnArray) {
  Autotuning tuning = tuning_of(
      kernel_under(R"(@triton.autotune([triton.Config({"BLOCK": 16}, pre_hook=lambda a: a["x"].zero_())], []))"));
  auto prune = [&] { tuning.prune({{"x", array_value(frontend::float32, 0)}}); };
  EXPECT_THAT(prune,
              ThrowsMessage<Error>(AllOf(HasSubstr("test.py:3:"), HasSubstr("only Python"), HasSubstr("zero_"))));
}

TEST(SourceFile, CompilesAKernelWhoseConfigurationsNeedPython) {
  KernelDefinition kernel = kernel_under(R"(@triton.autotune([triton.Config({"BLOCK": torch.rand(1)})], []))");
  EXPECT_THAT([&] { kernel.layers(hopper); },
              ThrowsMessage<Error>(HasSubstr("only Python could resolve 'torch.rand'")));
  EXPECT_EQ(kernel.lower(std::vector<frontend::Argument>(3), hopper).name, "kernel");
}

TEST(SourceFile, RunsHeuristicsFromSeveralThreads) {
  std::vector<Layer> layers = kernel_under(R"(@triton.heuristics({
    "BLOCK": lambda a: triton.next_power_of_2(a["n"]) * (2 if a["x"].dtype == torch.float16 else 1),
    "HAS_BIAS": lambda a: a.get("bias") is not None}))")
                                  .layers(hopper);
  ASSERT_EQ(layers.size(), 2);
  auto compute = [&](size_t layer, int n) {
    return std::get<Heuristic>(layers[layer]).compute([&](std::string_view name) -> std::optional<Value> {
      if (name == "bias") return std::nullopt;
      return name == "n" ? Value::integer(n) : array_value(frontend::float16, 0);
    });
  };
  EXPECT_TRUE(identical(compute(1, 0), Value::boolean(false)));
  std::vector<std::jthread> threads;
  for (int size : {4, 64, 1024})
    threads.emplace_back([&, size] {
      for (int i = 0; i < 100; ++i) EXPECT_TRUE(identical(compute(0, size - 1), Value::integer(2 * size)));
    });
}

}  // namespace
}  // namespace tegula::standalone
