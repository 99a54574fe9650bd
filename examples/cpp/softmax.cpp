// The softmax of each row of a matrix, and its backward pass.

#include <bit>
#include <cmath>
#include <cstdio>
#include <tegula/language.hpp>
#include <vector>

namespace tl = tegula::language;
using tl::Ptr;
using tl::Tile;

void softmax(Ptr<const float> x, Ptr<float> y, Tile<int> columns, int block) {
  auto c = tl::arange(0, block);
  auto at = tl::program_id(0) * columns + c;
  auto row = load(x + at, c < columns, -INFINITY);
  auto weights = exp(row - max(row));
  store(y + at, weights / sum(weights), c < columns);
}

void softmax_backward(Ptr<const float> y, Ptr<const float> dy, Ptr<float> dx, Tile<int> columns, int block) {
  auto c = tl::arange(0, block);
  auto at = tl::program_id(0) * columns + c;
  auto p = load(y + at, c < columns);
  auto gradient = load(dy + at, c < columns);
  store(dx + at, p * (gradient - sum(p * gradient)), c < columns);
}

std::vector<double> reference(std::vector<double> row) {
  double total = 0;
  for (double& x : row) total += x = std::exp(x);
  for (double& x : row) x /= total;
  return row;
}

/// The derivative of `dy · softmax(row)` by one element, from a central difference.
double slope(const std::vector<double>& row, const float* dy, int column) {
  auto loss = [&](double step) {
    std::vector<double> moved = row;
    moved[column] += step;
    double total = 0;
    const float* weight = dy;
    for (double y : reference(moved)) total += y * *weight++;
    return total;
  };
  return (loss(1e-4) - loss(-1e-4)) / 2e-4;
}

int main() {
  int rows = 16, columns = 100;
  std::vector<float> inputs, gradients;
  for (int i = 0; i < rows * columns; ++i) {
    inputs.push_back(3 * std::sin(i));
    gradients.push_back(std::cos(0.3 * i));
  }
  tegula::Device device = tegula::Device::best();
  tegula::Buffer<float> x(device, inputs), dy(device, gradients), y(device, inputs.size()), dx(device, inputs.size());

  tegula::Kernel forward = tl::kernel("softmax", softmax, {"x", "y", "columns", "BLOCK"});
  tegula::Kernel backward = tl::kernel("softmax_backward", softmax_backward, {"y", "dy", "dx", "columns", "BLOCK"});
  int block = std::bit_ceil<unsigned>(columns);
  forward(rows, x, y, columns, block);
  backward(rows, y, dy, dx, columns, block);

  std::vector<float> outputs = y.read(), slopes = dx.read();
  for (int first = 0; first < rows * columns; first += columns) {
    std::vector<double> row(&inputs[first], &inputs[first] + columns);
    std::vector<double> expected = reference(row);
    for (int c = 0; c < columns; ++c) {
      bool is_right = std::abs(outputs[first + c] - expected[c]) < 1e-6 &&
                      std::abs(slopes[first + c] - slope(row, &gradients[first], c)) < 1e-6;
      if (!is_right) return std::printf("wrong at %d\n", first + c), 1;
    }
  }
  std::printf("softmax and its gradient are right on %s\n", device.name());
}
