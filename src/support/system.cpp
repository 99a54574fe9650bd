#include "support/system.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cctype>
#include <chrono>
#include <cstdio>

#include "support/environment.h"
#include "support/text.h"

namespace tegula {
namespace {

void make_folders_for(const std::string& path, mode_t mode) {
  for (size_t slash = path.find('/', 1); slash != std::string::npos; slash = path.find('/', slash + 1))
    mkdir(path.substr(0, slash).c_str(), mode);
}

}  // namespace

std::string_view environment(const char* name) {
  const char* value = Environment::find(name);
  return value ? value : "";
}

bool environment_flag(const char* name) {
  std::string_view value = environment(name);
  auto is = [&](std::string_view word) {
    return std::ranges::equal(value, word, {}, [](unsigned char letter) { return std::tolower(letter); });
  };
  return std::ranges::none_of(std::array{"", "0", "false", "off", "no", "n"}, is);
}

std::string file_identity(const std::string& path) {
  struct stat file{};
  if (stat(path.c_str(), &file) != 0) return "";
  return concat(path, ':', file.st_size, ':', file.st_mtim.tv_sec, '.', file.st_mtim.tv_nsec);
}

std::optional<std::string> read_file(const std::string& path, size_t most) {
  std::FILE* file = std::fopen(path.c_str(), "rbe");
  if (!file) return std::nullopt;
  std::string bytes;
  char piece[16384];
  while (!std::feof(file) && !std::ferror(file) && bytes.size() < most)
    bytes.append(piece, std::fread(piece, 1, sizeof piece, file));
  bool failed = std::ferror(file) != 0;
  std::fclose(file);
  return failed ? std::nullopt : std::optional(std::move(bytes));
}

bool write_file_atomically(const std::string& path, std::string_view bytes, bool is_private) {
  make_folders_for(path, is_private ? 0700 : 0777);
  // The clock tells apart machines that share the folder and happen on one process id.
  static std::atomic<uint64_t> drafts = 0;
  auto time = std::chrono::system_clock::now().time_since_epoch().count();
  std::string draft = concat(path, ".", getpid(), ".", drafts++, ".", time);
  int descriptor = open(draft.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, is_private ? 0600 : 0666);
  std::FILE* file = descriptor < 0 ? nullptr : fdopen(descriptor, "wb");
  if (!file) return false;
  bool written = std::fwrite(bytes.data(), 1, bytes.size(), file) == bytes.size();
  written = std::fclose(file) == 0 && written && std::rename(draft.c_str(), path.c_str()) == 0;
  if (!written) std::remove(draft.c_str());
  return written;
}

}  // namespace tegula
