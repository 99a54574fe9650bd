#include <algorithm>
#include <vector>

#include "runtime/cuda/driver.h"
#include "runtime/gpu/module.h"

namespace tegula::runtime::cuda {
namespace {

constexpr int shared_bytes_without_opt_in = 48 * 1024;

/// Whether all of the tensor lies within 128 KiB of its first element.
bool is_small(const ir::TensorMap& map) {
  constexpr uint64_t limit = uint64_t{128} * 1024;
  uint64_t last_offset = 0;
  for (int axis = 0; axis < map.rank; ++axis) {
    uint64_t stride = axis == 0 ? map.element_bytes : map.strides[axis - 1];
    last_offset += std::min(map.extents[axis] - 1, limit) * std::min(stride, limit);
  }
  return last_offset + 1 < limit;
}

void encode(const ir::TensorMap& map, EncodedTensorMap& encoded) {
  MapElement element = map.element_bytes == 1   ? MapElement::U8
                       : map.element_bytes == 2 ? MapElement::U16
                       : map.element_bytes == 4 ? MapElement::U32
                                                : MapElement::U64;
  MapSwizzle swizzle = map.swizzle_bytes == 128  ? MapSwizzle::Bytes128
                       : map.swizzle_bytes == 64 ? MapSwizzle::Bytes64
                       : map.swizzle_bytes == 32 ? MapSwizzle::Bytes32
                                                 : MapSwizzle::None;
  constexpr uint32_t element_steps[ir::max_tensor_rank] = {1, 1, 1, 1, 1};
  void* address = reinterpret_cast<void*>(map.address);
  Result result = driver().encode_tensor_map(&encoded, element, map.rank, address, map.extents.data(),
                                             map.strides.data(), map.box.data(), element_steps, MapInterleave::None,
                                             swizzle, MapL2Promotion::Bytes128, MapFill::Zero);
  if (result != success)
    fail(ErrorKind::Device, "the driver refused a tensor map at address ", map.address, " with extents [",
         join(std::span(map.extents).first(map.rank), ", "), "], strides [",
         join(std::span(map.strides).first(map.rank - 1), ", "), "], box [",
         join(std::span(map.box).first(map.rank), ", "), "], ", map.element_bytes, "-byte elements and swizzle ",
         map.swizzle_bytes, ": ", driver().describe(result));
  // Drivers up to CUDA 13.1 set a bit that is right only for larger tensors.
  if (driver().version <= 13010 && is_small(map)) encoded.words[1] &= ~(uint64_t{1} << 21);
}

struct Unload {
  GpuContext* context;

  void operator()(ModuleHandle module) const noexcept {
    context->clean_up([&] { return driver().unload_module(module); });
  }
};

class CudaModule : public GpuModule {
 public:
  CudaModule(const compiler::Artifact& artifact, GpuContext& context, const DeviceProperties& device)
      : GpuModule(artifact, context, device), can_overlap_(device.capability >= 90) {
    GpuContext::Scope scope(context);
    context.check(driver_.get_current(&own_context_), "finding the current GPU");
    OutsideCapture outside_capture(driver());
    image_.reset(load_image(artifact));
    find_kernel(image_.get(), artifact);
    if (shared_bytes_ > shared_bytes_without_opt_in)
      context.check(driver().set_function_attribute(function_, FunctionAttribute::MaxDynamicSharedBytes, shared_bytes_),
                    "reserving shared memory");
    prepare(artifact, device);
  }

  void run(const Launch& launch, std::span<const ir::TensorMap> tensor_maps) const override {
    // Most launches need none of the rest, and take as long as the code that they pass through.
    constexpr size_t most_parameters = 64;
    constexpr uint32_t always_allowed = 65535;
    auto [x, y, z] = launch.grid;
    size_t count = launch.arguments.size();
    if (!tensor_maps.empty() || launch.mode.cooperative || launch.mode.overlapping || count > most_parameters ||
        (y | z) > always_allowed || !is_context_current())
      return run_in_full(launch, tensor_maps);
    void* parameters[most_parameters];
    for (size_t i = 0; i < count; ++i) parameters[i] = const_cast<uint64_t*>(&launch.arguments[i]);
    context_.check(driver_.launch_plainly(function_, x, y, z, threads_, 1, 1, shared_bytes_,
                                          stream_handle(launch.stream), parameters, nullptr),
                   action_.c_str());
  }

 private:
  bool is_context_current() const {
    ContextHandle current = nullptr;
    return driver_.get_current(&current) == success && current == own_context_;
  }

  [[gnu::noinline]] void run_in_full(const Launch& launch, std::span<const ir::TensorMap> tensor_maps) const {
    auto [x, y, z] = launch.grid;
    Parameters parameters = parameters_of(launch);
    GpuContext::Scope scope(context_);

    EncodedTensorMap few_maps[8];
    std::vector<EncodedTensorMap> many_maps(tensor_maps.size() > std::size(few_maps) ? tensor_maps.size() : 0);
    EncodedTensorMap* encoded = many_maps.empty() ? few_maps : many_maps.data();
    for (const ir::TensorMap& map : tensor_maps) {
      encode(map, *encoded);
      parameters.push_back(encoded++);
    }

    LaunchAttribute attributes[2];
    LaunchConfig config{.grid = {x, y, z},
                        .block = {static_cast<unsigned>(threads_), 1, 1},
                        .shared_bytes = static_cast<unsigned>(shared_bytes_),
                        .stream = stream_handle(launch.stream),
                        .attributes = attributes};
    if (launch.mode.cooperative) attributes[config.attribute_count++] = {LaunchAttributeId::Cooperative, 1};
    if (launch.mode.overlapping && can_overlap_)
      attributes[config.attribute_count++] = {LaunchAttributeId::ProgrammaticStreamSerialization, 1};
    context_.check(driver().launch(&config, function_, parameters.data(), nullptr), action_.c_str());
  }

  ModuleHandle load_image(const compiler::Artifact& artifact) const {
    ModuleHandle module = nullptr;
    if (!artifact.code.empty() && driver().load_module(&module, artifact.code.data(), 0, nullptr, nullptr) == success)
      return module;

    char log[4096] = {};
    JitOption options[] = {JitOption::ErrorLog, JitOption::ErrorLogBytes};
    void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1)};
    std::string ptx(artifact.listing("ptx"));
    Result result = driver().load_module(&module, ptx.c_str(), std::size(options), options, values);
    if (result != success && log[0] != '\0')
      fail(ErrorKind::Assembler, "the driver could not assemble ", artifact.name, ": ", driver().describe(result), "\n",
           log);
    context_.check(result, concat("loading ", artifact.name).c_str());
    return module;
  }

  const Driver& driver_ = driver();
  ContextHandle own_context_ = nullptr;
  bool can_overlap_;
  std::unique_ptr<OpaqueModule, Unload> image_{nullptr, Unload{&context_}};
};

}  // namespace

std::unique_ptr<Module> Driver::load(const compiler::Artifact& artifact, GpuContext& context,
                                     const DeviceProperties& properties) const {
  return std::make_unique<CudaModule>(artifact, context, properties);
}

}  // namespace tegula::runtime::cuda
