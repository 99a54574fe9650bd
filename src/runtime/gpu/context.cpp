#include "runtime/gpu/context.h"

#include <cstring>

namespace tegula::runtime {
namespace {

ErrorKind kind_of(Result result) {
  if (result == error_launch_out_of_resources) return ErrorKind::OutOfResources;
  if (result == error_cooperative_launch_too_large) return ErrorKind::Argument;
  return ErrorKind::Device;
}

/// Besides zero, the drivers have two names for the current context's default streams.
bool is_default_stream(Stream stream) { return stream <= 2; }

std::string describe(const ir::AssertRecord& record) {
  std::string_view message(record.message, strnlen(record.message, sizeof record.message));
  return concat("assertion failed in program (", join(record.program_id, ", "), "): ", message);
}

}  // namespace

// Delegating to another constructor makes the destructor run if this one throws.
GpuContext::Scope::Scope(GpuContext& context, Stream stream) : Scope(&context) {
  const GpuDriver& driver = context.driver;
  context.check(driver.current_context(&current_), "finding the current GPU");
  if (!is_on_device()) {
    bool keeps_primary = !current_ && context.device_ == 0;
    enter_primary();
    if (keeps_primary) displaced_.reset();
  }
  if (is_default_stream(stream)) return;
  // A partition may be current on one thread only, and its streams work in the primary context too.
  if (driver.partition_size(stream_handle(stream)) != 0) {
    enter_primary();
  } else if (ContextHandle own = driver.context_of(stream_handle(stream)); own && own != current_) {
    ContextHandle usual = current_;
    enter(own);
    if (!is_on_device()) enter(usual);  // The driver will say what is wrong.
  }
}

GpuContext::Scope::~Scope() {
  if (displaced_) context_.driver.set_context(*displaced_);
}

ContextId GpuContext::Scope::id() const {
  ContextId id = 0;
  context_.check(context_.driver.current_context_id(&id), "identifying the GPU's context");
  return id;
}

void GpuContext::Scope::enter(ContextHandle wanted) {
  if (wanted == current_) return;
  context_.check(context_.driver.set_context(wanted), "making the GPU current");
  if (!displaced_) displaced_ = current_;
  current_ = wanted;
}

bool GpuContext::Scope::is_on_device() const {
  if (!current_) return false;
  int device = 0;
  return current_ == context_.primary_ ||
         (context_.driver.worked(context_.driver.current_device(&device)) && device == context_.device_);
}

ContextHandle GpuContext::primary() {
  if (ContextHandle known = primary_) return known;
  std::lock_guard lock(mutex_);
  if (!primary_) {
    ContextHandle retained = nullptr;
    check(driver.retain_context(&retained, device_), "creating a context on the GPU");
    primary_ = retained;
  }
  return primary_;
}

Address GpuContext::assert_record() {
  Scope scope(*this);
  scope.enter_primary();
  std::lock_guard lock(mutex_);
  // Resetting the device frees the record, and gives the context another id.
  if (ContextId owner = scope.id(); !record_ || owner != record_owner_) {
    record_ = nullptr;
    void* memory = nullptr;
    check(driver.allocate_pinned(&memory, sizeof(ir::AssertRecord), driver.record_flags),
          "allocating the record of failed asserts");
    record_ = new (memory) ir::AssertRecord{};
    record_owner_ = owner;
  }
  // Addressing is unified, so mapped memory has the same address on the device.
  return reinterpret_cast<Address>(record_.load());
}

void GpuContext::report(Result result, const char* action) const {
  driver.worked(result);
  if (ir::AssertRecord* record = record_; record && has_failed(*record)) fail(ErrorKind::Fault, describe(*record));
  fail(kind_of(result), action, " failed: ", driver.describe(result));
}

void GpuContext::report_once(ir::AssertRecord& record) const {
  std::string message = describe(record);
  // The kernel's other warps may fail too, and must not be taken for a later kernel's.
  if (driver.worked(driver.synchronize())) std::atomic_ref(record.failed) = 0;
  fail(ErrorKind::Fault, message);
}

}  // namespace tegula::runtime
