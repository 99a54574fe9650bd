// Launches the kernels of bench/kernels.py as bench/workloads.py does, without Python.
//
// Usage: yardstick BENCH_FOLDER DEVICE
// Each line of the input is a workload, its sizes and a configuration. The answer is its median seconds and a checksum
// of its output:
//   echo "softmax rows=1024 cols=4096 dtype=12 with num_warps=4" | yardstick bench cpu

#include <bit>
#include <deque>
#include <iostream>
#include <map>
#include <sstream>
#include <tegula/tegula.hpp>
#include <thread>

namespace {

using namespace tegula;

/// Missing ones are 0.
using Numbers = std::map<std::string, int64_t>;

/// Reads "name=number" up to a word without "=".
Numbers read_numbers(std::istream& words) {
  Numbers numbers;
  for (std::string word; words >> word && word.find('=') != word.npos;)
    numbers[word.substr(0, word.find('='))] = std::stoll(word.substr(word.find('=') + 1));
  return numbers;
}

int64_t bytes_of(DType type) {
  if (type == DType::Float8E4NV) return 1;
  return type == DType::Int64 ? 8 : type == DType::Float32 ? 4 : 2;
}

class Workload {
 public:
  Workload(Device device, const Module& data, std::istream& words)
      : device_(device), data_(data), size_(read_numbers(words)), config_(read_numbers(words)) {
    if (size_["dtype"]) type_ = static_cast<DType>(size_["dtype"]);
  }

  void run(const Kernel& kernel) {
    kernel_ = &kernel;
    static const std::map<std::string, void (Workload::*)()> launches = {
        {"add", &Workload::add},
        {"transpose", &Workload::transpose},
        {"softmax", &Workload::rowwise},
        {"cumsum", &Workload::rowwise},
        {"layer_norm", &Workload::layer_norm},
        {"cross_entropy", &Workload::cross_entropy},
        {"merge_heads", &Workload::merge_heads},
        {"matmul", &Workload::matmul},
        {"matmul_descriptors", &Workload::matmul_descriptors},
        {"attention", &Workload::attention}};
    (this->*launches.at(kernel.name()))();
  }

 private:
  Argument output(int64_t count, DType type) {
    return typed(type, arrays_.emplace_back(device_, count * bytes_of(type)));
  }
  Argument input(int64_t count, DType type) {
    Argument array = output(count, type);
    data_.kernel("fill")(cdiv(count, 4096), array, count, arrays_.size());
    return array;
  }
  Argument output(int64_t count) { return output(count, type_); }
  Argument input(int64_t count) { return input(count, type_); }
  Argument row_block() { return named("BLOCK", std::bit_ceil(static_cast<uint64_t>(size_["cols"]))); }

  /// The output is the array that was made last.
  void measure(const Grid& grid, std::vector<Argument> arguments) {
    for (const auto& [name, value] : config_) arguments.push_back(named(name.c_str(), value));
    constexpr int repeats = 20;
    kernel_->launch(grid, arguments);
    device_.synchronize();
    std::this_thread::sleep_for(std::chrono::milliseconds(100));  // A card throttles under sustained load.
    double seconds = kernel_->time_launch(grid, arguments, {}, repeats);
    Buffer<int64_t> total(device_, 1);
    size_t words = arrays_.back().size() / 2;
    data_.kernel("checksum")(cdiv(words, 4096), typed(DType::Int16, arrays_.back()), words, total);
    std::cout << seconds << ' ' << total.read()[0] << std::endl;
  }

  void add() {
    int64_t n = size_["n"];
    measure(cdiv(n, config_["BLOCK"]), {input(n), input(n), output(n), n});
  }

  void transpose() {
    int64_t rows = size_["rows"], cols = size_["cols"];
    measure({cdiv(rows, config_["BR"]), cdiv(cols, config_["BC"])},
            {input(rows * cols), output(rows * cols), rows, cols});
  }

  void rowwise() {
    int64_t rows = size_["rows"], cols = size_["cols"];
    measure(rows, {input(rows * cols), output(rows * cols), cols, row_block()});
  }

  void layer_norm() {
    int64_t rows = size_["rows"], cols = size_["cols"];
    measure(rows, {input(rows * cols), input(cols), input(cols), output(rows * cols), cols, 1e-5, row_block()});
  }

  void cross_entropy() {
    int64_t rows = size_["rows"], classes = size_["classes"];
    measure(rows, {input(rows * classes), input(rows, DType::Int64), output(rows, DType::Float32), classes});
  }

  void merge_heads() {
    int64_t heads = size_["heads"], seq = size_["seq"], dim = size_["dim"], n = size_["batch"] * heads * seq * dim;
    measure(cdiv(n, config_["BLOCK"]), {input(n), input(heads * dim), output(n), n, heads, seq, dim});
  }

  void matmul() {
    int64_t m = size_["M"], n = size_["N"], k = size_["K"];
    Argument a = input(m * k), b = input(k * n), bias = size_["fused"] ? input(n) : nullptr;
    Argument c = output(m * n, type_ == DType::Float8E4NV ? DType::BFloat16 : type_);
    auto [b_k, b_n] = size_["b_transposed"] ? std::array<int64_t, 2>{1, k} : std::array<int64_t, 2>{n, 1};
    measure(cdiv(m, config_["BM"]) * cdiv(n, config_["BN"]),
            {a, b, c, bias, m, n, k, k, 1, b_k, b_n, n, 1, named("WRAP", size_["wrap"] != 0)});
  }

  void matmul_descriptors() {
    int64_t n = size_["n"], bm = config_["BM"], bn = config_["BN"], bk = config_["BK"];
    Descriptor a(input(n * n), {n, n}, {n, 1}, {bm, bk});
    Descriptor b(input(n * n), {n, n}, {n, 1}, {bn, bk});
    Descriptor c(output(n * n), {n, n}, {n, 1}, {bm, bn});
    measure(device_.processors(), {a, b, c, n, n, n});
  }

  void attention() {
    int64_t heads = size_["heads"], seq = size_["seq"], dim = size_["dim"], n = heads * seq * dim;
    measure({seq / config_["BM"], heads},
            {input(n), input(n), input(n), output(n), seq, 1 / std::sqrt(dim), dim, size_["causal"] != 0});
  }

  Device device_;
  const Module& data_;
  Numbers size_;
  Numbers config_;
  DType type_ = DType::Float32;
  const Kernel* kernel_ = nullptr;
  std::deque<Buffer<uint8_t>> arrays_;
};

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 3) throw std::invalid_argument("usage: yardstick BENCH_FOLDER DEVICE");
  Module kernels = load_source(argv[1] + std::string("/kernels.py"));
  Module data = load_source(argv[1] + std::string("/native/data.py"));
  Device device = Device::find(argv[2]);
  for (std::string line, name; std::getline(std::cin, line);) {
    std::istringstream words(line);
    words >> name;
    Workload(device, data, words).run(kernels.kernel(name));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
