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

/// The median microseconds per call of each. They take turns, in batches too short to fill the driver's queue.
std::vector<double> time_calls(Device device, const std::vector<std::function<void()>>& calls) {
  constexpr int rounds = 301, batch = 200;
  std::vector<std::vector<double>> times(calls.size());
  for (int round = 0; round < rounds; ++round) {
    for (size_t which = 0; which < calls.size(); ++which) {
      auto start = std::chrono::steady_clock::now();
      for (int i = 0; i < batch; ++i) calls[which]();
      times[which].push_back(
          std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start).count());
      device.synchronize();
    }
  }
  std::vector<double> medians;
  for (std::vector<double>& each : times) {
    std::ranges::sort(each);
    medians.push_back(each[rounds / 2] / batch);
  }
  return medians;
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

  std::vector<double> times =
      time_calls(device, {[&] { launch(function, 1, 1, 1, 128, 1, 1, 0, nullptr, parameters, nullptr); },
                          [&] { add(1, x, y, out, n, named("BLOCK", 1024), named("num_warps", 4)); },
                          [&] { bundled(1, x, y, out, n); }});
  std::printf("%s\ncuLaunchKernel  %.2f us\n", device.model(), times[0]);
  std::printf("from source     %.2f us  %+.2f\nfrom a bundle   %.2f us  %+.2f\n", times[1], times[1] - times[0],
              times[2], times[2] - times[0]);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
