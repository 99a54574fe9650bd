#include "nvidia/installation.h"

#include <dlfcn.h>
#include <unistd.h>

#include <algorithm>
#include <mutex>
#include <vector>

#include "nvidia/ptxas.h"
#include "support/environment.h"
#include "support/error.h"
#include "support/programs.h"

namespace tegula::nvidia {
namespace {

std::mutex package_mutex;

/// Starts with the folder that holds the Python package, if this library lies in one.
std::vector<std::string>& package_folders() {
  static std::vector<std::string> folders = [] {
    Dl_info library{};
    std::string_view path = dladdr(&package_mutex, &library) ? library.dli_fname : "";
    return std::vector{concat(path.substr(0, path.rfind('/')), "/..")};
  }();
  return folders;
}

/// Folders that may be laid out as a CUDA toolkit.
std::vector<std::string> installations() {
  std::vector<std::string> roots;
  {
    std::lock_guard lock(package_mutex);
    // CUDA 12 first: its code loads on more drivers.
    for (const char* package : {"/nvidia/cuda_nvcc", "/nvidia/cu13"})
      for (const std::string& folder : package_folders()) roots.push_back(folder + package);
  }
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"})
    if (const char* root = Environment::find(variable)) roots.emplace_back(root);
  roots.emplace_back("/usr/local/cuda");
  for (const std::string& folder : program_folders()) roots.push_back(folder + "/..");
  return roots;
}

std::string find_in_installations(std::string_view relative_path) {
  for (const std::string& root : installations())
    if (std::string path = concat(root, '/', relative_path); access(path.c_str(), R_OK) == 0) return path;
  return {};
}

}  // namespace

std::string find_libdevice() {
  const char* chosen = Environment::find("TRITON_LIBDEVICE_PATH");
  return chosen && *chosen ? chosen : find_in_installations("nvvm/libdevice/libdevice.10.bc");
}

void add_package_folder(std::string folder) {
  std::lock_guard lock(package_mutex);
  std::vector<std::string>& folders = package_folders();
  if (std::ranges::find(folders, folder) == folders.end()) folders.push_back(std::move(folder));
}

std::optional<Ptxas> find_ptxas() {
  if (const char* chosen = Environment::find("TEGULA_PTXAS")) {
    if (!*chosen) return std::nullopt;
    std::string identity = identify_program(chosen);
    if (identity.empty()) fail(ErrorKind::Argument, "TEGULA_PTXAS is '", chosen, "', which is not a program");
    return Ptxas{.paths = {chosen}, .identity = identity, .is_chosen = true};
  }
  std::vector<std::string> paths;
  for (const std::string& root : installations()) paths.push_back(root + "/bin/ptxas");
  for (const std::string& folder : program_folders()) paths.push_back(folder + "/ptxas");
  Ptxas found;
  for (const std::string& path : distinct_files(paths))
    if (std::string identity = identify_program(path); !identity.empty()) {
      found.paths.push_back(path);
      found.identity += identity + ' ';
    }
  return found.paths.empty() ? std::nullopt : std::optional(found);
}

}  // namespace tegula::nvidia
