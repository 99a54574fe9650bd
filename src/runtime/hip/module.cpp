#include "runtime/gpu/module.h"

#include <map>
#include <mutex>

#include "runtime/hip/driver.h"

namespace tegula::runtime::hip {
namespace {

/// Code stays loaded: HIP would free it under a running kernel, and waiting first would break a graph capture. HIP also
/// goes on referring to the image.
ModuleHandle load_once(const compiler::Artifact& artifact, GpuContext& context) {
  static std::mutex mutex;
  static auto& loaded = *new std::map<std::pair<GpuContext*, std::string>, ModuleHandle>;
  std::lock_guard lock(mutex);
  auto [entry, is_new] = loaded.try_emplace({&context, artifact.code});
  Result result = is_new ? driver().load_module(&entry->second, entry->first.second.data()) : success;
  if (result != success) loaded.erase(entry);
  context.check(result, concat("loading ", artifact.name).c_str());
  return entry->second;
}

class HipModule : public GpuModule {
 public:
  HipModule(const compiler::Artifact& artifact, GpuContext& context, const DeviceProperties& device)
      : GpuModule(artifact, context, device) {
    GpuContext::Scope scope(context);
    OutsideCapture outside_capture(driver());
    find_kernel(load_once(artifact, context), artifact);
    prepare(artifact, device);
  }

  void run(const Launch& launch, std::span<const ir::TensorMap>) const override {
    auto [x, y, z] = launch.grid;
    if (uint64_t{x} * threads_ > UINT32_MAX)
      fail(ErrorKind::Argument, "the grid (", join(launch.grid, ", "), ") is too large: with ", threads_,
           " threads each, an AMD GPU allows at most ", UINT32_MAX / threads_, " programs along axis 0");
    Parameters parameters = parameters_of(launch);
    GpuContext::Scope scope(context_);
    context_.check_asserts();
    StreamHandle stream = stream_handle(launch.stream);
    Result result =
        launch.mode.cooperative
            ? driver().launch_cooperative(function_, x, y, z, threads_, 1, 1, shared_bytes_, stream, parameters.data())
            : driver().launch(function_, x, y, z, threads_, 1, 1, shared_bytes_, stream, parameters.data(), nullptr);
    context_.check(result, action_.c_str());
  }
};

}  // namespace

std::unique_ptr<Module> Driver::load(const compiler::Artifact& artifact, GpuContext& context,
                                     const DeviceProperties& properties) const {
  return std::make_unique<HipModule>(artifact, context, properties);
}

}  // namespace tegula::runtime::hip
