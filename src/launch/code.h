#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <optional>

#include "launch/caller.h"
#include "launch/lookup_table.h"
#include "runtime/kernel.h"
#include "support/fork.h"

namespace tegula::launch {

/// One artifact, compiled by whichever thread needs it first and loaded on each device that it runs on. A failure is
/// not kept: whoever asks next meets it again, or finds it gone.
class Code {
 public:
  using Compile = std::function<compiler::Artifact()>;
  /// For an artifact that is only an outline, and whose machine code lies elsewhere.
  using Load = std::function<std::unique_ptr<runtime::Module>()>;

  explicit Code(Compile compile, Load load = nullptr) : compile_(std::move(compile)), load_(std::move(load)) {}

  bool is_compiled() const { return is_compiled_.load(std::memory_order_acquire); }
  bool is_loaded() const { return latest_ != nullptr; }
  /// Waits for another thread that is compiling it.
  const compiler::Artifact& artifact() const { return is_compiled() ? artifact_ : compile_by(compile_); }
  /// The same, by another way to the same artifact.
  const compiler::Artifact& compile_by(const Compile& compile) const;
  /// Compiles and loads it, unless that has been done.
  const runtime::Kernel& on(Place place, const Caller& caller) const {
    const Loaded* latest = latest_.load(std::memory_order_acquire);
    return latest && latest->place == place ? *latest->kernel : load(place, caller);
  }

 private:
  struct Loaded {
    Place place;
    std::unique_ptr<runtime::Kernel> kernel;
  };

  const runtime::Kernel& load(Place place, const Caller& caller) const;

  Compile compile_;
  Load load_;
  mutable ForkSafeMutex compiling_;
  mutable std::atomic<bool> is_compiled_ = false;
  mutable compiler::Artifact artifact_;
  mutable LookupTable<Loaded> loaded_;
  mutable std::atomic<const Loaded*> latest_ = nullptr;  ///< To be loaded. Most code runs on one device.
};

}  // namespace tegula::launch
