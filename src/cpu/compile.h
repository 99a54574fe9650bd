#pragma once

#include <string>

#include "cpu/target.h"
#include "ir/function.h"

namespace tegula::cpu {

/// What `compile` gives back.
enum class Output : uint8_t {
  Object,    ///< The bytes of an ELF object that describes itself; see executable.h.
  Assembly,  ///< The same code as text, to read.
  LlvmIr,
};

/// Whether reductions and scans of floats may still be turned, which changes the order of their steps.
enum class Folds : uint8_t { Open, Settled };

/// Compiles tile IR, optimised or not. The code assumes nothing about its arguments beyond their stated divisibility,
/// so it needs no guards. Any number of threads may compile at once.
std::string compile(const ir::Function& function, const Target& target, Output output = Output::Object,
                    Folds folds = Folds::Open);

/// A kernel that is not yet optimised, with its folds turned as they are in its own code. Whatever is then added to it,
/// it gives the same bits as that code if it is compiled with `Folds::Settled`.
ir::Function settle_folds(const ir::Function& kernel, const Target& target);

}  // namespace tegula::cpu
