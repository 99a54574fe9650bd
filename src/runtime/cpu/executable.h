#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "cpu/abi.h"
#include "ir/launch_recipe.h"

namespace tegula::cpu {

/// A program that lies in this process's memory for as long as this lasts.
struct Code {
  Code() = default;
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  virtual ~Code() = default;

  std::string name;
  abi::Entry entry = nullptr;
  abi::Description description{};
};

/// A compiled kernel, loaded into this process.
class Executable {
 public:
  /// Takes what `cpu::compile` made for a target that this machine runs, and keeps its own copy.
  explicit Executable(std::string_view object);
  explicit Executable(std::unique_ptr<Code> code);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable();

  /// Runs every program of the grid and returns when all have ended. Each argument is its bits in a word; pointers are
  /// host addresses. A failed assert throws a fault. Any number of threads may call this at once.
  void run(std::span<const uint64_t> arguments, ir::Grid grid) const;
  /// How many programs can wait for one another.
  int most_resident() const;

 private:
  struct Loaded;
  std::unique_ptr<Loaded> loaded_;
};

/// See `abi::pause_symbol`.
const char* pause_program(void* worker, int32_t polls) noexcept;

}  // namespace tegula::cpu
