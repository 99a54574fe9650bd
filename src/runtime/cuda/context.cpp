#include "runtime/cuda/context.h"

#include <cstring>

#include "support/error.h"

namespace tegula::runtime::cuda {
namespace {

ErrorKind kind_of(Result result) {
  if (result == error_launch_out_of_resources) return ErrorKind::OutOfResources;
  if (result == error_cooperative_launch_too_large) return ErrorKind::Argument;
  return ErrorKind::Device;
}

}  // namespace

Context::Scope::Scope(Context& context) {
  ContextHandle wanted = context.handle();
  ContextHandle current = nullptr;
  context.check(driver().current_context(&current), "finding the current CUDA context");
  if (current == wanted) return;
  context.check(driver().set_context(wanted), "entering the device's CUDA context");
  if (current || context.device_ != 0) displaced_ = current;
}

Context::Scope::~Scope() {
  if (displaced_) driver().set_context(*displaced_);
}

ContextHandle Context::handle() {
  if (ContextHandle known = handle_) return known;
  std::lock_guard lock(mutex_);
  if (!handle_) {
    ContextHandle retained = nullptr;
    check(driver().retain_primary_context(&retained, device_), "creating a CUDA context");
    handle_ = retained;
  }
  return handle_;
}

Address Context::assert_record() {
  std::lock_guard lock(mutex_);
  if (!record_) {
    void* memory = nullptr;
    check(driver().allocate_pinned(&memory, sizeof(nvidia::AssertRecord), host_alloc_portable | host_alloc_device_map),
          "allocating the record of failed asserts");
    record_ = new (memory) nvidia::AssertRecord{};
  }
  // Addressing is unified, so mapped memory has the same address on the device.
  return reinterpret_cast<Address>(record_.load());
}

void Context::report(Result result, const char* action) const {
  if (const nvidia::AssertRecord* record = record_; record && record->failed) {
    std::string_view message(record->message, strnlen(record->message, sizeof record->message));
    fail(ErrorKind::Fault, "assertion failed in program (", join(record->program_id, ", "), "): ", message);
  }
  fail(kind_of(result), action, " failed: ", driver().describe(result));
}

}  // namespace tegula::runtime::cuda
