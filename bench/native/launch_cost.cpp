// The host's time for a launch through the C++ API, and for a bare cuLaunchKernel of the same kernel.
//
// Usage: launch_cost BENCH_FOLDER

#include <dlfcn.h>

#include <chrono>
#include <cstdio>
#include <functional>
#include <tegula/tegula.hpp>

namespace {

using namespace tegula;

template <typename... Parameters>
auto driver_function(const char* name) {
  void* address = dlsym(dlopen("libcuda.so.1", RTLD_NOW), name);
  if (!address) throw std::runtime_error(std::string("the driver lacks ") + name);
  return [=](Parameters... arguments) {
    if (reinterpret_cast<int (*)(Parameters...)>(address)(arguments...) != 0)
      throw std::runtime_error(std::string(name) + " failed");
  };
}

double median_of(std::vector<double> numbers) {
  std::ranges::sort(numbers);
  return numbers[numbers.size() / 2];
}

struct Contender {
  const char* name;
  std::function<void()> call;
  std::vector<double> times = {};  ///< Microseconds per call, in each round.
};

/// They take turns in a changing order, in batches too short to fill the driver's queue.
void race(Device device, std::vector<Contender>& contenders) {
  constexpr int rounds = 1001, batch = 50;
  for (int round = 0; round < rounds; ++round) {
    for (size_t turn = 0; turn < contenders.size(); ++turn) {
      auto& [name, call, times] = contenders[(round + turn) % contenders.size()];
      call();  // The first after a wait, or after another kernel, costs more.
      auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < batch; ++i) call();
      times.push_back(std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count() /
                      batch);
      device.synchronize();
    }
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("usage: launch_cost BENCH_FOLDER");
  Device device = Device::find("cuda");
  Kernel add = load_source(argv[1] + std::string("/kernels.py")).kernel("add");
  int n = 1024;
  Buffer<float> x(device, n), y(device, n), out(device, n);

  const std::string signature = "*fp32:16, *fp32:16, *fp32:16, i32:16, 1024";
  Kernel bundled = bundle_from_bytes(build_bundle({{add, signature}}, {device.target()})).kernel("add");
  std::string cubin = compile(add, signature, device.target(), Output::Binary);
  void *module = nullptr, *function = nullptr;
  driver_function<void**, const void*>("cuModuleLoadData")(&module, cubin.data());
  driver_function<void**, void*, const char*>("cuModuleGetFunction")(&function, module, "add");
  using Count = unsigned;
  auto launch =
      driver_function<void*, Count, Count, Count, Count, Count, Count, Count, void*, void**, void**>("cuLaunchKernel");
  float* arrays[] = {x.data(), y.data(), out.data()};
  void* parameters[] = {&arrays[0], &arrays[1], &arrays[2], &n};

  auto bare = [&] { launch(function, 1, 1, 1, 128, 1, 1, 0, nullptr, parameters, nullptr); };
  auto grid = [](const Arguments& given) { return cdiv(given["n"], given["BLOCK"]); };
  Kernel tuned = autotune(add, {{named("BLOCK", 1024)}}, {.key = {"n"}});
  std::vector<Contender> contenders{
      {"cuLaunchKernel", bare},
      {"the same again", bare},
      {"from source", [&] { add(1, x, y, out, n, named("BLOCK", 1024), named("num_warps", 4)); }},
      {"from a bundle", [&] { bundled(1, x, y, out, n); }},
      {"with a grid function", [&] { add(grid, x, y, out, n, named("BLOCK", 1024)); }},
      {"and autotuned", [&] { tuned(grid, x, y, out, n); }}};
  race(device, contenders);
  std::printf("%s: median us, and median of the differences within a round\n", device.model());
  for (const Contender& contender : contenders) {
    std::vector<double> excess;
    std::ranges::transform(contender.times, contenders[0].times, std::back_inserter(excess), std::minus());
    std::printf("%-22s%6.2f  %+.2f\n", contender.name, median_of(contender.times), median_of(excess));
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
