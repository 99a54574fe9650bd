#include "runtime/gpu/module.h"

namespace tegula::runtime {

GpuModule::GpuModule(const compiler::Artifact& artifact, GpuContext& context, const DeviceProperties& device)
    : context_(context),
      action_(concat("launching ", artifact.name)),
      threads_(artifact.threads),
      shared_bytes_(artifact.shared_bytes) {
  if (shared_bytes_ > device.shared_bytes_per_block)
    fail(ErrorKind::OutOfResources, artifact.name, " needs ", shared_bytes_, " bytes of shared memory, and the ",
         device.name, " has ", device.shared_bytes_per_block, "; use smaller tiles");
}

void GpuModule::find_kernel(ModuleHandle module, const compiler::Artifact& artifact) {
  module_ = module;
  context_.check(context_.driver.module_function(&function_, module, artifact.entry.c_str()), "finding the kernel");
}

void GpuModule::prepare(const compiler::Artifact& artifact, const DeviceProperties& device) {
  auto attribute = [&](FunctionAttribute which) {
    int value = 0;
    context_.check(context_.driver.function_attribute(&value, which, function_), "inspecting the kernel");
    return value;
  };
  usage_.registers = attribute(FunctionAttribute::Registers);
  usage_.local_bytes = attribute(FunctionAttribute::LocalBytes);
  int per_multiprocessor = 0;
  context_.check(context_.driver.occupancy(&per_multiprocessor, function_, threads_, shared_bytes_),
                 "finding the occupancy");
  if (per_multiprocessor == 0 || threads_ > attribute(FunctionAttribute::MaxThreadsPerBlock))
    fail(ErrorKind::OutOfResources, artifact.name, " needs ", threads_, " threads with ", usage_.registers,
         " registers each, more than a block has on the ", device.name, "; use fewer warps");
  resident_blocks_ = int64_t{per_multiprocessor} * device.multiprocessors;
  if (!artifact.assert_messages.empty()) connect_asserts();
}

void GpuModule::connect_asserts() const {
  const GpuDriver& driver = context_.driver;
  Address global = 0;
  size_t bytes = 0;
  std::string symbol(ir::assert_record_symbol);
  // The global is gone if later passes proved every assert.
  if (!driver.worked(driver.module_global(&global, &bytes, module_, symbol.c_str()))) return;
  Address record = context_.assert_record();
  // A stream of its own, because touching the default one would break a graph capture in progress.
  StreamHandle stream = nullptr;
  context_.check(driver.create_stream(&stream, stream_non_blocking), "creating a stream");
  Result result = driver.copy(global, reinterpret_cast<Address>(&record), sizeof record, stream);
  if (result == success) result = driver.synchronize_stream(stream);
  driver.destroy_stream(stream);
  context_.check(result, "connecting the kernel's asserts");
}

GpuModule::Parameters GpuModule::parameters_of(const Launch& launch) {
  constexpr uint32_t max_grid_y_and_z = 65535;
  if (launch.grid[1] > max_grid_y_and_z || launch.grid[2] > max_grid_y_and_z)
    fail(ErrorKind::Argument, "the grid (", join(launch.grid, ", "), ") is too large: a GPU allows at most ",
         max_grid_y_and_z, " programs along axes 1 and 2");
  // The driver copies as many bytes as each parameter has, and those come first in a little-endian word.
  Parameters parameters;
  for (const uint64_t& word : launch.arguments) parameters.push_back(const_cast<uint64_t*>(&word));
  return parameters;
}

}  // namespace tegula::runtime
