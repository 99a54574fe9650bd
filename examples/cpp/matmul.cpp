// Tunes a matmul with a fused epilogue, and checks it at sizes that no tile divides.

#include "matmul.hpp"

#include <cmath>
#include <cstdio>
#include <vector>

using tegula::cdiv;
using tegula::Half;
using tegula::named;

std::vector<Half> waves(int size, double frequency) {
  std::vector<Half> values;
  for (int i = 0; i < size; ++i) values.emplace_back(std::sin(frequency * i));
  return values;
}

int main() {
  int m = 200, n = 136, k = 72;
  std::vector<Half> left = waves(m * k, 0.7), right = waves(k * n, 1.3), shifts = waves(n, 0.1);
  tegula::Device device = tegula::Device::best();
  tegula::Buffer<Half> a(device, left), b(device, right), bias(device, shifts), c(device, m * n);

  tegula::Config small{named("BM", 64), named("BN", 64), named("BK", 32)};
  tegula::Config large{named("BM", 128), named("BN", 128), named("BK", 64), named("num_warps", 8)};
  tegula::Kernel matmul = tegula::autotune(example::matmul_kernel(), {small, large}, {.key = {"M", "N", "K"}});
  auto grid = [&](const tegula::Arguments& chosen) { return cdiv(m, chosen["BM"]) * cdiv(n, chosen["BN"]); };
  matmul(grid, a, b, c, bias, m, n, k, k, 1, n, 1, n, 1);

  std::vector<Half> results = c.read();
  for (int i = 0; i < m; ++i) {
    for (int j = 0; j < n; ++j) {
      double sum = shifts[j];
      for (int l = 0; l < k; ++l) sum += left[i * k + l] * right[l * n + j];
      double expected = sum / (1 + std::exp(-sum));
      bool is_right = std::abs(results[i * n + j] - expected) <= 1e-3 * (1 + std::abs(expected));
      if (!is_right) return std::printf("wrong at %d, %d\n", i, j), 1;
    }
  }
  std::printf("silu(A @ B + bias) is right on %s\n", device.name());
}
