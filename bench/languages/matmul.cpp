// Times the C++ example's matmul against the same kernel in Python. See `run`.

#include "../../examples/cpp/matmul.hpp"

#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>
#include <thread>

using tegula::Half;
using tegula::named;

namespace {

constexpr int rounds = 11;
constexpr int launches = 15;

std::vector<Half> noise(size_t size, unsigned seed) {
  std::minstd_rand engine(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<Half> values(size);
  for (Half& value : values) value = Half(uniform(engine));
  return values;
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

}  // namespace

int main(int count, char** words) {
  if (count != 3) return std::fprintf(stderr, "usage: %s KERNELS.py SIZE\n", words[0]), 2;
  size_t n = std::strtoul(words[2], nullptr, 10);
  std::vector<Half> left = noise(n * n, 1), right = noise(n * n, 2), shifts = noise(n, 3);
  tegula::Device device = tegula::Device::best();
  tegula::Buffer<Half> a(device, left), b(device, right), bias(device, shifts), c(device, n * n);

  tegula::Kernel kernels[] = {example::matmul_kernel(), tegula::load_source(words[1]).kernel("matmul")};
  auto time_side = [&](int side) {
    std::vector<tegula::Argument> arguments{a, b, c, bias, n, n, n, n, 1, n, 1, n, 1, 128, 256, 64};
    arguments.insert(arguments.end(), {named("num_warps", 8), named("num_stages", 4)});
    if (side == 1) arguments.push_back(named("WRAP", false));
    return kernels[side].time_launch(tegula::cdiv(n, 128) * tegula::cdiv(n, 256), arguments, {}, launches);
  };

  std::vector<Half> results[2];
  for (int side = 0; side < 2; ++side) {
    c.write(std::vector(n * n, Half(NAN)));
    time_side(side);
    results[side] = c.read();
  }
  if (std::memcmp(results[0].data(), results[1].data(), n * n * sizeof(Half)) != 0)
    return std::puts("the results differ"), 1;
  for (size_t i = 0; i < n; ++i) {
    size_t j = i * 37 % n;
    double sum = shifts[j];
    for (size_t k = 0; k < n; ++k) sum += left[i * n + k] * right[k * n + j];
    double expected = sum / (1 + std::exp(-sum));
    if (!(std::abs(results[0][i * n + j] - expected) <= 2e-3 * (1 + std::abs(expected))))
      return std::printf("wrong at %zu, %zu\n", i, j), 1;
  }

  // A busy GPU slows its clock. So it rests before each short timing, and the sides take turns at going first.
  std::vector<double> seconds[2], ratios;
  for (int round = 0; round < rounds; ++round) {
    for (int side : {round % 2, 1 - round % 2}) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      seconds[side].push_back(time_side(side));
    }
    ratios.push_back(seconds[0].back() / seconds[1].back());
  }
  std::printf("%s, %zu^3: C++ %.1f us, Python %.1f us, paired ratio %.3f\n", device.model(), n,
              1e6 * median(seconds[0]), 1e6 * median(seconds[1]), median(ratios));
}
