// Builds the matmul for two GPUs and the CPU, on any machine. Writes matmul.bundle and matmul.ptx.

#include <cstdio>
#include <fstream>
#include <vector>

#include "matmul.hpp"

using tegula::Half;

int main() {
  tegula::Kernel matmul = example::matmul_kernel();
  const char* signature =
      "*fp16:16, *fp16:16, *fp16:16, *fp16:16, i32:16, i32:16, i32:16, "
      "i32:16, i32:1, i32:16, i32:1, i32:16, i32:1, BM=128, BN=128, BK=64, num_warps=8";
  std::ofstream("matmul.bundle") << tegula::build_bundle({{matmul, signature}}, {"sm_90", "sm_80", "cpu"});
  std::ofstream("matmul.ptx") << tegula::compile(matmul, signature, "sm_90", tegula::Output::Assembly);

  // The rest needs no compiler.
  tegula::Kernel loaded = tegula::load_bundle("matmul.bundle").kernel("matmul");
  tegula::Device device = tegula::Device::best();
  int n = 128;
  tegula::Buffer<Half> ones(device, std::vector(n * n, Half(1))), c(device, n * n);
  loaded(1, ones, ones, c, ones, n, n, n, n, 1, n, 1, n, 1);

  for (float sum : c.read())
    if (sum != 129) return std::printf("a sum is %g\n", sum), 1;
  std::printf("the bundle's matmul is right on %s\n", device.name());
}
