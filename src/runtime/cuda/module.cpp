#include "runtime/cuda/module.h"

#include <algorithm>
#include <vector>

#include "support/error.h"

namespace tegula::runtime::cuda {
namespace {

constexpr int shared_bytes_without_opt_in = 48 * 1024;
constexpr uint32_t max_grid_y_and_z = 65535;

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
  Context* context;

  void operator()(ModuleHandle module) const noexcept {
    context->clean_up([&] { driver().unload_module(module); });
  }
};

class CudaModule : public Module {
 public:
  CudaModule(const compiler::Artifact& artifact, Context& context, const DeviceProperties& device)
      : context_(context),
        action_(concat("launching ", artifact.name)),
        threads_(artifact.threads),
        shared_bytes_(artifact.shared_bytes),
        can_overlap_(device.capability >= 90) {
    if (shared_bytes_ > device.shared_bytes_per_block)
      fail(ErrorKind::OutOfResources, artifact.name, " needs ", shared_bytes_, " bytes of shared memory, and the ",
           device.name, " has ", device.shared_bytes_per_block, "; use smaller tiles");
    Context::Scope scope(context);
    OutsideCapture outside_capture;
    module_.reset(load_image(artifact));
    context.check(driver().module_function(&function_, module_.get(), artifact.entry.c_str()), "finding the kernel");
    if (shared_bytes_ > shared_bytes_without_opt_in)
      context.check(driver().set_function_attribute(function_, FunctionAttribute::MaxDynamicSharedBytes, shared_bytes_),
                    "reserving shared memory");
    measure(artifact, device);
    if (!artifact.assert_messages.empty()) connect_asserts();
  }

  void run(const Launch& launch, std::span<const ir::TensorMap> tensor_maps) const override {
    auto [x, y, z] = launch.grid;
    if (y > max_grid_y_and_z || z > max_grid_y_and_z)
      fail(ErrorKind::Argument, "the grid (", join(launch.grid, ", "), ") is too large: a GPU allows at most ",
           max_grid_y_and_z, " programs along axes 1 and 2");
    Context::Scope scope(context_);

    // The driver copies as many bytes as each parameter has, and those come first in a little-endian word.
    SmallVector<void*, 48> parameters;
    for (const uint64_t& word : launch.arguments) parameters.push_back(const_cast<uint64_t*>(&word));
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

  Usage usage() const override { return usage_; }

 private:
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

  void measure(const compiler::Artifact& artifact, const DeviceProperties& device) {
    auto attribute = [&](FunctionAttribute which) {
      int value = 0;
      context_.check(driver().function_attribute(&value, which, function_), "inspecting the kernel");
      return value;
    };
    usage_.registers = attribute(FunctionAttribute::Registers);
    usage_.local_bytes = attribute(FunctionAttribute::LocalBytes);
    int per_multiprocessor = 0;
    context_.check(driver().occupancy(&per_multiprocessor, function_, threads_, shared_bytes_),
                   "finding the occupancy");
    if (per_multiprocessor == 0 || threads_ > attribute(FunctionAttribute::MaxThreadsPerBlock))
      fail(ErrorKind::OutOfResources, artifact.name, " needs ", threads_, " threads with ", usage_.registers,
           " registers each, more than a block has on the ", device.name, "; use fewer warps");
    usage_.resident_blocks = int64_t{per_multiprocessor} * device.multiprocessors;
  }

  void connect_asserts() const {
    Address global = 0;
    size_t bytes = 0;
    std::string symbol(nvidia::assert_record_symbol);
    // The global is gone if later passes proved every assert.
    if (driver().module_global(&global, &bytes, module_.get(), symbol.c_str()) != success) return;
    Address record = context_.assert_record();
    // A stream of its own, because touching the default one would break a graph capture in progress.
    StreamHandle stream = nullptr;
    context_.check(driver().create_stream(&stream, stream_non_blocking), "creating a stream");
    Result result = driver().copy(global, reinterpret_cast<Address>(&record), sizeof record, stream);
    if (result == success) result = driver().synchronize_stream(stream);
    driver().destroy_stream(stream);
    context_.check(result, "connecting the kernel's asserts");
  }

  Context& context_;
  std::string action_;
  int threads_;
  int shared_bytes_;
  bool can_overlap_;
  std::unique_ptr<OpaqueModule, Unload> module_{nullptr, Unload{&context_}};
  FunctionHandle function_ = nullptr;
  Usage usage_;
};

}  // namespace

std::unique_ptr<Module> load_module(const compiler::Artifact& artifact, Context& context,
                                    const DeviceProperties& device) {
  if (artifact.target.runs_on_host())
    fail(ErrorKind::Argument, artifact.name, " was compiled for ", artifact.target, " and cannot run on a GPU");
  return std::make_unique<CudaModule>(artifact, context, device);
}

}  // namespace tegula::runtime::cuda
