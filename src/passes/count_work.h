#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "ir/function.h"

// Turns a kernel into one that only counts what the kernel would do. It writes nothing of the user's, so all that is
// left of the kernel is what leads to an address, a mask, a trip count or a branch.
//
// Its last parameter is the address of a `Tally`, which a `MarkedRange` for each other parameter follows.
namespace tegula::passes {

enum Counter : uint8_t {
  LoadedBytes,  ///< Of unmasked elements, each time that they are accessed. An atomic both loads and stores.
  StoredBytes,
  StrayBytes,        ///< Those of the two that lie outside their parameter's range.
  VectorOperations,  ///< On floats, for whole tiles. A multiply-add is two.
  Dot8Operations,    ///< Of dots that tensor cores can take, by the bits of their operands.
  Dot16Operations,
  Dot32Operations,
  counter_count
};

/// Starts as zeros. Programs add to different rows, so as not to wait for one another.
struct Tally {
  static constexpr int rows = 64, columns = 8;
  int64_t counts[rows][columns];
};
static_assert(counter_count <= Tally::columns);

/// An access inside it writes its width to the byte `(address - begin) >> shift` of one of two maps.
struct MarkedRange {
  uint64_t begin = 0, size = 0, shift = 0;
  uint64_t load_marks = 0, store_marks = 0;  ///< From the start of the tally.
};

struct CountingKernel {
  /// What the kernel does through one parameter.
  struct Accesses {
    bool loads = false, stores = false;
    int narrowest = 8;  ///< In bytes.
  };

  ir::Function function;
  std::vector<Accesses> accesses;
  /// Why it must not run, if it would not take the kernel's course.
  std::string obstacle;
  /// Nor must it if one of these pairs overlaps: a parameter that it loads from, and one that was written before.
  std::vector<std::pair<uint16_t, uint16_t>> must_be_apart;
  bool depends_on_memory = false;
};

CountingKernel count_work(const ir::Function& kernel);

}  // namespace tegula::passes
