#include "runtime/hip/library.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <mutex>
#include <vector>

#include "support/system.h"
#include "support/text.h"

namespace tegula::runtime::hip {
namespace {

constexpr std::string_view library_name = "libamdhip64.so";

std::mutex mutex;
std::string expected_path;

/// By file and not by `RTLD_NOLOAD`, since the name that the library goes by differs between releases and packagings.
std::string loaded_path() {
  std::string path;
  auto visit = [](dl_phdr_info* object, size_t, void* found) {
    std::string_view file = object->dlpi_name;
    if (!file.substr(file.rfind('/') + 1).starts_with(library_name)) return 0;
    *static_cast<std::string*>(found) = file;
    return 1;
  };
  dl_iterate_phdr(visit, &path);
  return path;
}

std::string programs_path() {
  std::string loaded = loaded_path();
  std::lock_guard lock(mutex);
  return loaded.empty() ? expected_path : loaded;
}

std::vector<std::string> candidates() {
  if (std::string path = programs_path(); !path.empty()) return {path};
  std::vector<std::string> folders = {"", "/opt/rocm/lib/"};
  if (std::string_view root = environment("ROCM_PATH"); !root.empty())
    folders.insert(folders.begin(), concat(root, "/lib/"));
  std::vector<std::string> paths;
  for (const std::string& folder : folders)
    for (const char* release : {".7", ".6", ""}) paths.push_back(concat(folder, library_name, release));
  return paths;
}

}  // namespace

void expect_library(const std::string& path) {
  std::lock_guard lock(mutex);
  expected_path = path;
}

bool is_programs_choice() { return !programs_path().empty(); }

void* open_library(std::string& problem) {
  for (const std::string& path : candidates()) {
    if (void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)) return library;
    if (path.find('/') != std::string::npos && access(path.c_str(), F_OK) == 0) {
      problem = concat("AMD's HIP library did not load (", dlerror(), ")");
      return nullptr;
    }
  }
  problem = concat("AMD's ", library_name, " is not in ROCM_PATH, /opt/rocm or the library path");
  return nullptr;
}

}  // namespace tegula::runtime::hip
