#include "amd/installation.h"

#include <glob.h>

#include <span>
#include <vector>

#include "support/error.h"
#include "support/programs.h"
#include "support/system.h"

namespace tegula::amd {
namespace {

/// Folders that may be laid out as ROCm, a conda environment or a distribution's /usr.
std::vector<std::string> installations() {
  std::vector<std::string> roots;
  for (const char* variable : {"ROCM_PATH", "CONDA_PREFIX"})
    if (!environment(variable).empty()) roots.emplace_back(environment(variable));
  roots.emplace_back("/opt/rocm");
  for (const std::string& folder : program_folders()) roots.push_back(folder + "/..");
  return roots;
}

/// Where a pattern matches several, the last is likely the newest.
std::string find_in_installations(std::span<const char* const> folders, std::string_view file) {
  for (const std::string& root : installations())
    for (const char* folder : folders) {
      glob_t matches{};
      bool is_found = glob(concat(root, '/', folder, '/', file).c_str(), 0, nullptr, &matches) == 0;
      std::string path = is_found ? matches.gl_pathv[matches.gl_pathc - 1] : "";
      globfree(&matches);
      if (is_found) return path;
    }
  return {};
}

std::string linker_path() {
  if (std::string_view chosen = environment("TEGULA_LLD"); !chosen.empty()) return std::string(chosen);
  constexpr const char* folders[] = {"llvm/bin", "lib/llvm/bin", "bin", "lib/llvm-[12][0-9]/bin"};
  return find_in_installations(folders, "ld.lld");
}

std::string library_path(std::string_view file) {
  if (std::string_view chosen = environment("HIP_DEVICE_LIB_PATH"); !chosen.empty()) return concat(chosen, '/', file);
  constexpr const char* folders[] = {"amdgcn/bitcode", "lib/amdgcn/bitcode", "lib/*-linux-gnu/amdgcn/bitcode",
                                     "lib/llvm*/lib/clang/*/amdgcn/bitcode",
                                     "lib/llvm*/lib/clang/*/lib/amdgcn/bitcode"};
  return find_in_installations(folders, file);
}

}  // namespace

std::string find_linker() {
  std::string path = linker_path();
  if (!identify_program(path).empty()) return path;
  if (!path.empty())
    fail(ErrorKind::Argument, "the linker for AMD code is '", path, "', which is not a program; see TEGULA_LLD");
  fail(ErrorKind::Unsupported,
       "code for AMD needs the linker ld.lld: install ROCm or the package lld, or set ROCM_PATH or TEGULA_LLD");
}

std::string find_device_library(std::string_view file, std::string_view user) {
  std::string path = library_path(file);
  if (file_identity(path).empty())
    fail(ErrorKind::Unsupported, user, " needs AMD's device library ", path.empty() ? file : path,
         ": install ROCm or the package rocm-device-libs, or set ROCM_PATH or HIP_DEVICE_LIB_PATH");
  return path;
}

std::string describe_installation() {
  return concat("linker ", identify_program(linker_path()), "\nlibraries ", file_identity(library_path("ocml.bc")), ' ',
                file_identity(library_path("ockl.bc")), '\n');
}

}  // namespace tegula::amd
