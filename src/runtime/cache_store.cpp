#include "runtime/cache_store.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <charconv>
#include <vector>

#include "support/error.h"
#include "support/system.h"

namespace tegula::runtime {
namespace {

constexpr uint64_t default_megabytes = 2048;
/// Files and folders take whole blocks.
constexpr uint64_t block = 4096;

uint64_t blocks_for(uint64_t bytes) { return (bytes + block - 1) / block; }

struct Entry {
  std::string folder;
  std::vector<std::string> files;
  uint64_t bytes = block;
  std::pair<time_t, long> last_use;
};

std::vector<std::string> names_in(const std::string& folder) {
  std::vector<std::string> names;
  DIR* listing = opendir(folder.c_str());
  if (!listing) return names;
  while (const dirent* item = readdir(listing)) names.emplace_back(item->d_name);
  closedir(listing);
  return names;
}

/// It is ours if it holds one of our files, or the draft of one that a killed process left.
std::optional<Entry> entry_at(const std::string& cache, const std::string& name) {
  Entry entry{concat(cache, "/", name)};
  struct stat status{};
  if (name.size() != 64 || name.find_first_not_of("0123456789abcdef") != std::string::npos ||
      lstat(entry.folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode))
    return std::nullopt;
  entry.last_use = {status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  bool is_ours = false;
  for (const std::string& file : names_in(entry.folder)) {
    std::string path = concat(entry.folder, "/", file);
    if (lstat(path.c_str(), &status) != 0 || S_ISDIR(status.st_mode)) continue;
    is_ours |= file.find(".tegula") != std::string::npos || file.starts_with("autotune.txt");
    entry.bytes += blocks_for(status.st_size) * block;
    entry.files.push_back(std::move(path));
  }
  return is_ours ? std::optional(std::move(entry)) : std::nullopt;
}

/// Measuring the cache takes too long to do on every write. So each write appends a byte for each of its blocks to a
/// tally, and this returns true, starting the tally anew, when they come to more than `allowance` bytes.
bool tally(const std::string& cache, uint64_t bytes, uint64_t allowance) {
  int file = open(concat(cache, "/tally.tegula").c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOFOLLOW, 0600);
  if (file < 0) return true;
  std::string marks(blocks_for(bytes) + 1, '.');
  bool is_due =
      write(file, marks.data(), marks.size()) != std::ssize(marks) || lseek(file, 0, SEEK_CUR) * block > allowance;
  if (is_due) std::ignore = ftruncate(file, 0);
  close(file);
  return is_due;
}

}  // namespace

std::string cache_folder() {
  for (const char* variable : {"TEGULA_CACHE_DIR", "TRITON_CACHE_DIR"})
    if (std::string_view folder = environment(variable); !folder.empty()) return std::string(folder);
  if (std::string_view caches = environment("XDG_CACHE_HOME"); !caches.empty())
    return concat(caches, "/tegula/kernels");
  if (std::string_view home = environment("HOME"); !home.empty()) return concat(home, "/.cache/tegula/kernels");
  return {};
}

uint64_t cache_bound() {
  std::string_view text = environment("TEGULA_CACHE_MB");
  if (text.empty()) return default_megabytes << 20;
  uint32_t megabytes = 0;
  auto [end, status] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
  if (status != std::errc() || end != text.data() + text.size())
    fail(ErrorKind::Argument, "TEGULA_CACHE_MB is '", text, "', which is not a whole number of mebibytes");
  return uint64_t{megabytes} << 20;
}

std::optional<std::string> read_cached(const std::string& name) {
  std::string cache = cache_folder();
  std::string path = concat(cache, "/", name);
  int file = cache.empty() ? -1 : open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK);
  if (file < 0) return std::nullopt;
  // Root's are taken too, as from an image that was built with a warm cache.
  struct stat status{};
  bool is_trusted = fstat(file, &status) == 0 && S_ISREG(status.st_mode) && !(status.st_mode & (S_IWGRP | S_IWOTH)) &&
                    (status.st_uid == geteuid() || status.st_uid == 0) && status.st_size <= INT32_MAX / 2;
  std::string bytes(is_trusted ? status.st_size : 0, '\0');
  bool is_whole = is_trusted && read(file, bytes.data(), bytes.size()) == std::ssize(bytes);
  close(file);
  if (!is_whole) return std::nullopt;
  utimensat(AT_FDCWD, path.substr(0, path.rfind('/')).c_str(), nullptr, 0);
  return bytes;
}

void write_cached(const std::string& name, std::string_view bytes) {
  std::string cache = cache_folder();
  uint64_t bound = cache_bound();
  if (cache.empty() || bytes.size() > bound || !write_file_atomically(concat(cache, "/", name), bytes, true)) return;
  uint64_t allowance = bound / 8;
  if (tally(cache, bytes.size(), allowance)) trim_cache(bound - allowance);
}

CacheUsage trim_cache(uint64_t most) {
  std::string cache = cache_folder();
  std::vector<Entry> entries;
  CacheUsage usage;
  for (const std::string& name : names_in(cache)) {
    std::optional<Entry> entry = entry_at(cache, name);
    if (!entry) continue;
    usage = {usage.entries + 1, usage.bytes + entry->bytes};
    entries.push_back(std::move(*entry));
  }
  std::ranges::sort(entries, {}, &Entry::last_use);
  for (const Entry& entry : entries) {
    if (usage.bytes <= most) break;
    bool is_gone = true;
    for (const std::string& path : entry.files) is_gone &= unlink(path.c_str()) == 0 || errno == ENOENT;
    rmdir(entry.folder.c_str());
    if (is_gone) usage = {usage.entries - 1, usage.bytes - entry.bytes};
  }
  return usage;
}

}  // namespace tegula::runtime
