// Runs the kernels of kept.py from a bundle, and checks their results. Usage: run BUNDLE DEVICE

#include <cstdio>
#include <tegula/runtime.hpp>

namespace {

using namespace tegula;

void expect(bool holds, const char* what) {
  if (!holds) throw std::runtime_error(std::string("wrong: ") + what);
  std::printf("right: %s\n", what);
}

void run_matmul(const Kernel& matmul, Device device) {
  constexpr int m = 300, n = 528, k = 1040;
  std::vector<Half> a, b;
  std::vector<float> expected(m * n);
  for (int i = 0; i < m * k; ++i) a.emplace_back(i % 7 - 2);
  for (int i = 0; i < k * n; ++i) b.emplace_back(i % 11 - 4);
  // Small integers, whose sums are exact in any order. Rows of `a` repeat after 7.
  for (int i = 0; i < m * n; ++i) {
    if (i >= 7 * n) expected[i] = expected[i - 7 * n];
    for (int j = 0; i < 7 * n && j < k; ++j) expected[i] += a[i / n * k + j] * b[j * n + i % n];
  }

  Buffer left(device, a), right(device, b);
  auto grid = [](const Arguments& given) { return Grid(cdiv(given["M"], given["BM"]), cdiv(given["N"], given["BN"])); };
  for (bool says_storage : {true, false}) {
    Buffer<float> product(device, m * n);
    Argument out = product;
    if (!says_storage) out.storage = nullptr;
    matmul(grid, left, right, out, m, n, k);
    expect(product.read() == expected, says_storage ? "matmul" : "matmul into unknown storage");
  }
}

void run_roots(const Kernel& roots, Device device) {
  Buffer cubes(device, std::vector<float>{1, 8, 27, 64, 125, 216, 343, 512});
  Buffer<double> out(device, 8);
  roots(1, cubes, out, -1e-30);
  std::vector<double> expected;
  for (int root = 1; root <= 8; ++root) expected.push_back(std::nextafter(root, 0.0));
  expect(out.read() == expected, "roots");
  std::string message;
  try {
    roots(1, cubes, out, 1.0);
    device.synchronize();
  } catch (const Error& error) {
    message = error.what();
  }
  expect(message.find("the nudge must not be positive") != message.npos, "failed assert");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: run BUNDLE DEVICE");
  Module bundle = load_bundle(argv[1]);
  Device device = Device::find(argv[2]);
  run_matmul(bundle.kernel("matmul"), device);
  run_roots(bundle.kernel("roots"), device);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
