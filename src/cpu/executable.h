#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>

#include "ir/launch_recipe.h"

namespace tegula::cpu {

/// A compiled kernel, loaded into this process.
class Executable {
 public:
  /// Takes what `cpu::compile` made for a target that this machine runs, and keeps its own copy.
  explicit Executable(std::string_view object);
  Executable(const Executable&) = delete;
  Executable& operator=(const Executable&) = delete;
  ~Executable();

  /// Runs every program of the grid and returns when all have ended. Each argument is its bits in a word; pointers are
  /// host addresses. A failed assert throws a fault. Any number of threads may call this at once.
  void run(std::span<const uint64_t> arguments, ir::Grid grid) const;

 private:
  struct Loaded;
  std::unique_ptr<Loaded> loaded_;
};

}  // namespace tegula::cpu
