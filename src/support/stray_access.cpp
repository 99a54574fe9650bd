#include "support/stray_access.h"

#include <pthread.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdint>
#include <mutex>
#include <string_view>
#include <utility>

#include "support/fork.h"

namespace tegula {
namespace {

/// Leads to a thread's slot, if it has one. A `thread_local` would allocate when a handler first reads it.
const pthread_key_t slot_key = [] {
  pthread_key_t key{};
  pthread_key_create(&key, nullptr);
  return key;
}();

/// Holds the name of the kernel that this thread runs.
const char** own_slot() {
  thread_local struct {
    const char* name;
    bool is_known;
  } slot{};
  if (!slot.is_known) slot.is_known = pthread_setspecific(slot_key, static_cast<void*>(&slot.name)) == 0;
  return &slot.name;
}

/// Null if none runs.
const char** running_kernel() {
  auto* slot = static_cast<const char**>(pthread_getspecific(slot_key));
  return slot && *slot ? slot : nullptr;
}

struct Watched {
  int signal;
  struct sigaction earlier{};
  bool was_installed = false;
};
Watched watched[] = {{SIGSEGV}, {SIGBUS}};

struct sigaction action_for(int signal) {
  struct sigaction action{};
  sigaction(signal, nullptr, &action);
  return action;
}

bool is_sent(const siginfo_t& info) { return info.si_code <= 0; }

/// Once for each thread's part in a launch.
void name_the_kernel(const siginfo_t& info) {
  const char** kernel = running_kernel();
  // A later handler, such as Python's `faulthandler`, passes a fault on by raising it again.
  if (!kernel || (is_sent(info) && (info.si_code != SI_TKILL || info.si_pid != getpid()))) return;

  char message[512];
  char* end = message;
  auto add = [&](std::string_view text) { end += text.copy(end, 256); };
  add("tegula: the kernel ");
  add(std::exchange(*kernel, nullptr));
  add(" accessed memory that it may not");
  if (!is_sent(info) && info.si_code != SI_KERNEL) {
    add(", at 0x");
    end = std::to_chars(end, std::end(message), reinterpret_cast<uintptr_t>(info.si_addr), 16).ptr;
  }
  add(". Checked mode (TEGULA_CHECK=1) finds the line of a stray access.\n");
  int error = errno;
  [[maybe_unused]] ssize_t written = write(STDERR_FILENO, message, end - message);
  errno = error;
}

void handle(int signal, siginfo_t* info, void* context) {
  const struct sigaction& earlier = watched[signal == SIGBUS].earlier;
  if (earlier.sa_handler == SIG_IGN && is_sent(*info)) return;
  if (earlier.sa_handler == SIG_DFL || earlier.sa_handler == SIG_IGN) {
    name_the_kernel(*info);
    sigaction(signal, &earlier, nullptr);
    if (is_sent(*info)) raise(signal);  // A real fault happens again on return.
  } else if (!(earlier.sa_flags & SA_SIGINFO)) {
    name_the_kernel(*info);
    earlier.sa_handler(signal);
  } else {
    // A host may protect pages to learn when they are used, and then lets the access go on.
    bool may_be_mended = signal == SIGSEGV && info->si_code == SEGV_ACCERR;
    if (!may_be_mended) name_the_kernel(*info);
    earlier.sa_sigaction(signal, info, context);
    if (running_kernel() && action_for(signal).sa_handler == SIG_DFL) name_the_kernel(*info);
  }
}

}  // namespace

void watch_for_stray_accesses() {
  static ForkSafeMutex mutex;
  std::lock_guard lock(mutex);
  for (auto& [signal, earlier, was_installed] : watched) {
    struct sigaction action = action_for(signal);
    // A handler that came later may call ours, which must then not call it.
    if (was_installed && action.sa_handler != SIG_DFL) continue;
    earlier = action;
    was_installed = true;
    // An earlier handler goes on running on the stack, and with the mask, that it asked for.
    action.sa_flags |= SA_SIGINFO | (action.sa_handler == SIG_DFL ? SA_ONSTACK : 0);
    action.sa_sigaction = handle;
    sigaction(signal, &action, nullptr);
  }
}

RunningKernel::RunningKernel(const std::string& name) : running_(own_slot()), outer_(*running_) {
  *running_ = name.c_str();
}

RunningKernel::~RunningKernel() { *running_ = outer_; }

}  // namespace tegula
