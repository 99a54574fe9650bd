#include <algorithm>
#include <vector>

#include "nvidia/dependent_launch.h"
#include "nvidia/spill_fault.h"
#include "runtime/cuda/driver.h"
#include "runtime/gpu/module.h"

namespace tegula::runtime::cuda {
namespace {

constexpr int shared_bytes_without_opt_in = 48 * 1024;
constexpr int first_with_overlap_in_graphs = 12030;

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

class CudaModule final : public GpuModule {
 public:
  CudaModule(const compiler::Artifact& artifact, GpuContext& context, const DeviceProperties& device)
      : GpuModule(artifact, context, device),
        cubin_(artifact.code),
        ptx_(artifact.listing("ptx")),
        can_overlap_(device.capability >= nvidia::first_with_dependent_launch),
        overlaps_in_graphs_(nvidia::waits_first(ptx_) && driver_.version >= first_with_overlap_in_graphs) {
    load_for(0);
  }

  void run(const Launch& launch, std::span<const ir::TensorMap> tensor_maps) const override {
    // Most launches need none of the rest, and take as long as the code that they pass through.
    constexpr size_t most_parameters = 64;
    auto [x, y, z] = launch.grid;
    size_t count = launch.arguments.size();
    if (!tensor_maps.empty() || launch.mode.cooperative || overlaps(launch) || count > most_parameters ||
        (y | z) > ir::longest_later_axis)
      return run_in_full(launch, tensor_maps);
    void* parameters[most_parameters];
    for (size_t i = 0; i < count; ++i) parameters[i] = const_cast<uint64_t*>(&launch.arguments[i]);
    launch_on(launch.stream, [&](const Loaded& loaded) {
      return driver_.launch_plainly(loaded.function, x, y, z, threads_, 1, 1, shared_bytes_,
                                    stream_handle(launch.stream), parameters, nullptr);
    });
  }

 private:
  /// Outside a graph the host is seldom far enough ahead to gain from it.
  bool overlaps(const Launch& launch) const {
    if (launch.mode.overlapping) return can_overlap_;
    CaptureStatus status = CaptureStatus::None;
    return launch.stream != 0 && overlaps_in_graphs_ && !launch.mode.cooperative &&
           driver_.stream_capture(stream_handle(launch.stream), &status) == success && status != CaptureStatus::None;
  }

  [[gnu::noinline]] void run_in_full(const Launch& launch, std::span<const ir::TensorMap> tensor_maps) const {
    launch_on(launch.stream, [&](const Loaded& loaded) { return launch_in_full(loaded, launch, tensor_maps); });
  }

  Result launch_in_full(const Loaded& loaded, const Launch& launch, std::span<const ir::TensorMap> tensor_maps) const {
    auto [x, y, z] = launch.grid;
    Parameters parameters = parameters_of(launch);
    if (draws_tickets_) parameters.push_back(const_cast<uint64_t*>(&loaded.ticket_table));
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
    if (overlaps(launch))
      attributes[config.attribute_count++] = {LaunchAttributeId::ProgrammaticStreamSerialization, 1};
    return driver_.launch(&config, loaded.function, parameters.data(), nullptr);
  }

  ModuleHandle load_image() const override {
    ModuleHandle module = nullptr;
    if (!cubin_.empty() && driver_.load_module(&module, cubin_.data(), 0, nullptr, nullptr) == success) return module;

    constexpr uintptr_t default_level = 4;
    module = assemble_at(default_level);
    int stack_bytes = attribute_of(find_function(module), FunctionAttribute::LocalBytes);
    return nvidia::risks_spill_fault(ptx_, 0, stack_bytes) ? assemble_at(1) : module;
  }

  ModuleHandle assemble_at(uintptr_t level) const {
    ModuleHandle module = nullptr;
    char log[4096] = {};
    JitOption options[] = {JitOption::ErrorLog, JitOption::ErrorLogBytes, JitOption::OptimizationLevel};
    void* values[] = {log, reinterpret_cast<void*>(sizeof log - 1), reinterpret_cast<void*>(level)};
    Result result = driver().load_module(&module, ptx_.c_str(), std::size(options), options, values);
    if (result != success && log[0] != '\0')
      fail(ErrorKind::Assembler, "the driver could not assemble ", name_, ": ", driver().describe(result), "\n", log);
    context_.check(result, concat("loading ", name_).c_str());
    return module;
  }

  void reserve_shared_memory(FunctionHandle function) const override {
    if (shared_bytes_ > shared_bytes_without_opt_in)
      context_.check(driver_.set_function_attribute(function, FunctionAttribute::MaxDynamicSharedBytes, shared_bytes_),
                     "reserving shared memory");
  }

  const Driver& driver_ = driver();
  std::string cubin_;
  std::string ptx_;
  bool can_overlap_;
  bool overlaps_in_graphs_;
};

}  // namespace

std::unique_ptr<Module> Driver::load(const compiler::Artifact& artifact, GpuContext& context,
                                     const DeviceProperties& properties) const {
  return std::make_unique<CudaModule>(artifact, context, properties);
}

}  // namespace tegula::runtime::cuda
