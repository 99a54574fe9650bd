#pragma once

#include "runtime/gpu/context.h"
#include "support/small_vector.h"

namespace tegula::runtime {

/// A kernel that is loaded on a GPU. Each vendor adds how an image is loaded and how a grid is launched.
class GpuModule : public Module {
 public:
  Usage usage() const override { return usage_; }
  int64_t resident_blocks(Stream) const override { return resident_blocks_; }

 protected:
  using Parameters = SmallVector<void*, 48>;

  GpuModule(const compiler::Artifact& artifact, GpuContext& context, const DeviceProperties& device);

  /// This and the next need the context to be current.
  void find_kernel(ModuleHandle module, const compiler::Artifact& artifact);
  /// Measures the kernel, checks that a block of it fits, and connects its asserts.
  void prepare(const compiler::Artifact& artifact, const DeviceProperties& device);
  /// Checks the grid, and returns the address of each argument, which is how drivers take them.
  static Parameters parameters_of(const Launch& launch);

  GpuContext& context_;
  std::string action_;
  int threads_;
  int shared_bytes_;
  FunctionHandle function_ = nullptr;

 private:
  void connect_asserts() const;

  ModuleHandle module_ = nullptr;
  Usage usage_;
  int64_t resident_blocks_ = 0;
};

}  // namespace tegula::runtime
