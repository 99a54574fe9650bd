#include "runtime/gpu/context.h"

#include <cstring>

namespace tegula::runtime {
namespace {

ErrorKind kind_of(Result result) {
  if (result == error_launch_out_of_resources) return ErrorKind::OutOfResources;
  if (result == error_cooperative_launch_too_large) return ErrorKind::Argument;
  return ErrorKind::Device;
}

std::string describe(const ir::AssertRecord& record) {
  std::string_view message(record.message, strnlen(record.message, sizeof record.message));
  return concat("assertion failed in program (", join(record.program_id, ", "), "): ", message);
}

}  // namespace

GpuContext::Scope::Scope(GpuContext& context) : driver_(context.driver) {
  ContextHandle wanted = context.handle();
  ContextHandle current = nullptr;
  context.check(driver_.current_context(&current), "finding the current GPU");
  if (current == wanted) return;
  context.check(driver_.set_context(wanted), "making the GPU current");
  if (current || context.device_ != 0) displaced_ = current;
}

GpuContext::Scope::~Scope() {
  if (displaced_) driver_.set_context(*displaced_);
}

ContextHandle GpuContext::handle() {
  if (ContextHandle known = handle_) return known;
  std::lock_guard lock(mutex_);
  if (!handle_) {
    ContextHandle retained = nullptr;
    check(driver.retain_context(&retained, device_), "creating a context on the GPU");
    handle_ = retained;
  }
  return handle_;
}

Address GpuContext::assert_record() {
  std::lock_guard lock(mutex_);
  if (!record_) {
    void* memory = nullptr;
    check(driver.allocate_pinned(&memory, sizeof(ir::AssertRecord), driver.record_flags),
          "allocating the record of failed asserts");
    record_ = new (memory) ir::AssertRecord{};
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
