// Adds two vectors on the first GPU, or on the CPU if there is none.

#include <cstdio>
#include <numeric>
#include <tegula/language.hpp>
#include <vector>

namespace tl = tegula::language;

void add(tl::Ptr<const float> x, tl::Ptr<const float> y, tl::Ptr<float> out, tl::Tile<int> n, int block) {
  auto i = tl::program_id(0) * block + tl::arange(0, block);
  auto inside = i < n;
  store(out + i, load(x + i, inside) + load(y + i, inside), inside);
}

int main() {
  tegula::Kernel kernel = tl::kernel("add", add, {"x", "y", "out", "n", "BLOCK"});
  tegula::Device device = tegula::Device::best();
  int n = 100'000;
  std::vector<float> counting(n);
  std::iota(counting.begin(), counting.end(), 0.0f);
  tegula::Buffer<float> x(device, counting), y(device, std::vector(n, 0.5f)), out(device, n);

  kernel(tegula::cdiv(n, 1024), x, y, out, n, tegula::named("BLOCK", 1024));

  std::vector<float> sums = out.read();
  for (int i = 0; i < n; ++i)
    if (sums[i] != counting[i] + 0.5f) return std::printf("wrong at %d\n", i), 1;
  std::printf("%d sums are right on %s\n", n, device.name());
}
