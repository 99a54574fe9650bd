#pragma once

#include <map>
#include <optional>
#include <string>

#include "gpu/guards/assumptions.h"
#include "gpu/retile/retiling.h"
#include "ir/function.h"
#include "ir/options.h"

namespace tegula::gpu {

/// A kernel in each re-tiling that is asked for.
class Retilings {
 public:
  struct Retiled {
    ir::Function function;
    Assumptions assumptions;  ///< Its recipe tells the launcher of the new grid.
  };

  Retilings(const ir::Function& optimized, const ir::Options& options);

  /// Null if the kernel cannot have it.
  const Retiled* find(const Retiling& retiling) {
    return entry(retiling).retiled ? &*entry(retiling).retiled : nullptr;
  }
  /// In words for its author, after the file and line if one is to blame; empty if it can.
  const std::string& why_not(const Retiling& retiling) { return entry(retiling).obstacle; }

 private:
  struct Entry {
    std::optional<Retiled> retiled;
    std::string obstacle;
  };

  const Entry& entry(const Retiling& retiling);
  Retiled build(const Retiling& retiling) const;

  const ir::Function& optimized_;
  const ir::Options& options_;
  std::map<Retiling, Entry> entries_;
};

/// In elements.
int64_t largest_tile(const ir::Function& function);

}  // namespace tegula::gpu
