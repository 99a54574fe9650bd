#include "nvidia/ptxas.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>

#include "nvidia/ptx.h"
#include "support/error.h"

namespace tegula::nvidia {
namespace {

[[noreturn]] void fail_system(std::string_view action, int code = errno) {
  fail(ErrorKind::Device, "cannot ", action, ": ", std::strerror(code));
}

/// A file that is never on a disk and leaves nothing behind, however the process ends.
class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("tegula", MFD_CLOEXEC)) {
    if (descriptor_ < 0) fail_system("make a file for ptxas");
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  void write(std::string_view bytes) const {
    for (size_t done = 0; done < bytes.size();) {
      ssize_t count = pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(done));
      if (count < 0) fail_system("write the input of ptxas");
      done += count;
    }
  }

  std::string read() const {
    std::string bytes(std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0), '\0');
    if (pread(descriptor_, bytes.data(), bytes.size(), 0) != bytes.size()) fail_system("read the output of ptxas");
    return bytes;
  }

 private:
  int descriptor_;
};

/// Runs a program with these as its standard input, output and error. Returns its wait status.
int run(std::vector<std::string> command, const MemoryFile (&streams)[3]) {
  std::vector<char*> arguments;
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (int stream = 2; stream >= 0; --stream)
    posix_spawn_file_actions_adddup2(&actions, streams[stream].descriptor(), stream);
  pid_t child = 0;
  int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error) fail_system("run " + command[0], error);

  // If the host ignores SIGCHLD the wait fails once the child has ended, and its output must tell how it went.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

/// The number in "12 bytes spill stores", given the words after it; 0 if they are absent.
int number_before(std::string_view log, std::string_view words) {
  size_t end = log.find(words);
  int number = 0;
  if (end != std::string_view::npos)
    std::from_chars(log.data() + log.rfind(' ', end - 1) + 1, log.data() + end, number);
  return number;
}

std::vector<std::string> performance_notes(std::string_view log) {
  std::vector<std::string> notes;
  for (size_t at = 0; (at = log.find("(C75", at)) != std::string_view::npos; at += notes.back().size())
    notes.emplace_back(log.substr(at, log.find('\n', at) - at));
  return notes;
}

}  // namespace

Assembly assemble(const Ptxas& ptxas, std::string_view ptx, int capability) {
  MemoryFile streams[3];
  auto& [input, output, log] = streams;
  input.write(ptx);
  int status = run({ptxas.path, "--verbose", "--gpu-name", architecture_name(capability), "--output-file",
                    "/proc/self/fd/1", "/proc/self/fd/0"},
                   streams);

  Assembly assembly{.cubin = output.read(), .log = log.read()};
  if (WIFSIGNALED(status))
    fail(ErrorKind::Assembler, ptxas.path, " died of signal ", WTERMSIG(status), '\n', assembly.log);
  if (status != 0 || !assembly.cubin.starts_with("\177ELF"))
    fail(ErrorKind::Assembler, ptxas.path, " refused the kernel:\n", assembly.log);
  std::string_view summary = assembly.log;
  assembly.spill_bytes = number_before(summary, " bytes spill stores");
  summary.remove_prefix(std::min(summary.find(": Used "), summary.size()));
  assembly.registers = number_before(summary, " registers");
  assembly.performance_notes = performance_notes(assembly.log);
  return assembly;
}

}  // namespace tegula::nvidia
