// Times the C++ example's matmul against the same kernel in Python. See `run`.

#include "../../examples/cpp/matmul.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <random>

using tegula::Half;
using tegula::named;

namespace {

constexpr int rounds = 15;

std::vector<Half> noise(size_t size, unsigned seed) {
  std::minstd_rand engine(seed);
  std::uniform_real_distribution<float> uniform(-1, 1);
  std::vector<Half> values(size);
  for (Half& value : values) value = Half(uniform(engine));
  return values;
}

}  // namespace

int main(int count, char** words) {
  if (count != 3) return std::fprintf(stderr, "usage: %s KERNELS.py SIZE\n", words[0]), 2;
  size_t n = std::strtoul(words[2], nullptr, 10);
  std::vector<Half> left = noise(n * n, 1), right = noise(n * n, 2), shifts = noise(n, 3);
  tegula::Device device = tegula::Device::best();
  tegula::Buffer<Half> a(device, left), b(device, right), bias(device, shifts), c(device, n * n);

  auto time = [&](const tegula::Kernel& kernel, auto... rest) {
    return kernel.time(tegula::cdiv(n, 128) * tegula::cdiv(n, 256), a, b, c, bias, n, n, n, n, 1, n, 1, n, 1, 128, 256,
                       64, rest..., named("num_warps", 8), named("num_stages", 4));
  };
  tegula::Kernel native = example::matmul_kernel(), python = tegula::load_source(words[1]).kernel("matmul");
  auto time_side = [&](int side) { return side == 0 ? time(native) : time(python, named("WRAP", false)); };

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

  // The sides take turns, and turns at going first, since a GPU's clock drifts as it warms.
  std::vector<double> seconds[2];
  for (int round = 0; round < rounds; ++round)
    for (int side : {round % 2, 1 - round % 2}) seconds[side].push_back(time_side(side));
  for (std::vector<double>& side : seconds) std::ranges::sort(side);
  double ours = seconds[0][rounds / 2], theirs = seconds[1][rounds / 2];
  std::printf("%s, %zu^3: C++ %.1f us, Python %.1f us, ratio %.3f\n", device.model(), n, 1e6 * ours, 1e6 * theirs,
              ours / theirs);
}
