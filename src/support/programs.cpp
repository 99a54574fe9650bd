#include "support/programs.h"

#include <spawn.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <set>

#include "support/environment.h"
#include "support/error.h"
#include "support/system.h"

namespace tegula {
namespace {

[[noreturn]] void fail_system(std::string_view action, int code = errno) {
  fail(ErrorKind::Device, "cannot ", action, ": ", std::strerror(code));
}

/// A file that is never on a disk and leaves nothing behind, however the process ends.
class MemoryFile {
 public:
  MemoryFile() : descriptor_(memfd_create("tegula", MFD_CLOEXEC)) {
    if (descriptor_ < 0) fail_system("make a file for another program");
  }
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;
  ~MemoryFile() { close(descriptor_); }

  int descriptor() const { return descriptor_; }

  void write(std::string_view bytes) const {
    for (size_t done = 0; done < bytes.size();) {
      ssize_t count = pwrite(descriptor_, bytes.data() + done, bytes.size() - done, static_cast<off_t>(done));
      if (count < 0) fail_system("write another program's input");
      done += count;
    }
  }

  std::string read() const {
    std::string bytes(std::max<off_t>(lseek(descriptor_, 0, SEEK_END), 0), '\0');
    if (pread(descriptor_, bytes.data(), bytes.size(), 0) != bytes.size()) fail_system("read another program's output");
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
  int error = posix_spawn(&child, arguments[0], &actions, nullptr, arguments.data(), Environment::entries());
  posix_spawn_file_actions_destroy(&actions);
  if (error) fail_system("run " + command[0], error);

  // If the host ignores SIGCHLD the wait fails once the child has ended, and its output must tell how it went.
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  return status;
}

}  // namespace

std::vector<std::string> program_folders() {
  std::vector<std::string> folders;
  const char* variable = Environment::find("PATH");
  for (std::string_view rest = variable ? variable : ""; !rest.empty();) {
    std::string_view folder = rest.substr(0, rest.find(':'));
    rest.remove_prefix(std::min(folder.size() + 1, rest.size()));
    if (!folder.empty()) folders.emplace_back(folder);
  }
  return folders;
}

std::string identify_program(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0 || !S_ISREG(file.st_mode) || access(path.c_str(), X_OK) != 0) return {};
  return file_identity(path);
}

std::vector<std::string> distinct_files(const std::vector<std::string>& paths) {
  std::vector<std::string> distinct;
  std::set<std::pair<dev_t, ino_t>> seen;
  for (const std::string& path : paths)
    if (struct stat file{}; stat(path.c_str(), &file) == 0 && seen.emplace(file.st_dev, file.st_ino).second)
      distinct.push_back(path);
  return distinct;
}

Binary make_binary(std::vector<std::string> command, std::string_view input) {
  MemoryFile streams[3];
  streams[0].write(input);
  int status = run(command, streams);
  Binary binary{streams[1].read(), streams[2].read()};
  if (WIFSIGNALED(status))
    fail(ErrorKind::Assembler, command[0], " died of signal ", WTERMSIG(status), '\n', binary.log);
  if (status != 0 || !binary.bytes.starts_with("\177ELF"))
    fail(ErrorKind::Assembler, command[0], " refused the kernel:\n", binary.log);
  return binary;
}

}  // namespace tegula
