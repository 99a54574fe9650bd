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
std::vector<std::string> find_in_installations(std::span<const char* const> folders, std::string_view file) {
  std::vector<std::string> paths;
  for (const std::string& root : installations())
    for (const char* folder : folders) {
      glob_t matches{};
      if (glob(concat(root, '/', folder, '/', file).c_str(), 0, nullptr, &matches) == 0)
        for (size_t i = matches.gl_pathc; i > 0; --i) paths.emplace_back(matches.gl_pathv[i - 1]);
      globfree(&matches);
    }
  return distinct_files(paths);
}

std::vector<std::string> linker_paths() {
  if (std::string_view chosen = environment("TEGULA_LLD"); !chosen.empty()) return {std::string(chosen)};
  constexpr const char* folders[] = {"llvm/bin", "lib/llvm/bin", "bin", "lib/llvm-[12][0-9]/bin"};
  std::vector<std::string> paths = find_in_installations(folders, "ld.lld");
  for (const std::string& folder : program_folders()) paths.push_back(folder + "/ld.lld");
  std::erase_if(paths, [](const std::string& path) { return identify_program(path).empty(); });
  return distinct_files(paths);
}

std::vector<std::string> library_paths(std::string_view file) {
  if (std::string_view chosen = environment("HIP_DEVICE_LIB_PATH"); !chosen.empty()) return {concat(chosen, '/', file)};
  constexpr const char* folders[] = {"amdgcn/bitcode", "lib/amdgcn/bitcode", "lib/*-linux-gnu/amdgcn/bitcode",
                                     "lib/llvm*/lib/clang/*/amdgcn/bitcode",
                                     "lib/llvm*/lib/clang/*/lib/amdgcn/bitcode"};
  return find_in_installations(folders, file);
}

}  // namespace

std::string link_object(std::string_view object) {
  std::vector<std::string> linkers = linker_paths();
  if (linkers.empty())
    fail(ErrorKind::Unsupported,
         "code for AMD needs the linker ld.lld: install ROCm or the package lld, or set ROCM_PATH or TEGULA_LLD");
  if (identify_program(linkers[0]).empty())
    fail(ErrorKind::Argument, "the linker for AMD code is '", linkers[0], "', which is not a program; see TEGULA_LLD");
  std::string refusals;
  for (const std::string& linker : linkers) {
    try {
      return make_binary({linker, "-shared", "--no-undefined", "--threads=1", "-o", "-", "/proc/self/fd/0"}, object)
          .bytes;
    } catch (const Error& error) {
      refusals += concat(error.what(), '\n');
    }
  }
  bool is_too_old = refusals.find("unknown abi version") != std::string::npos;
  fail(ErrorKind::Assembler, refusals,
       is_too_old ? "That linker is too old: install a later lld or ROCm, or set TEGULA_LLD." : "");
}

std::vector<std::string> find_device_libraries(std::string_view file, std::string_view user) {
  std::vector<std::string> paths = library_paths(file);
  if (paths.empty() || file_identity(paths[0]).empty())
    fail(ErrorKind::Unsupported, user, " needs AMD's device library ", paths.empty() ? file : paths[0],
         ": install ROCm or the package rocm-device-libs, or set ROCM_PATH or HIP_DEVICE_LIB_PATH");
  return paths;
}

std::string describe_installation() {
  std::string text;
  for (const std::string& path : linker_paths()) text += concat("linker ", identify_program(path), '\n');
  for (const char* file : {"ocml.bc", "ockl.bc"})
    for (const std::string& path : library_paths(file)) text += concat("library ", file_identity(path), '\n');
  return text;
}

}  // namespace tegula::amd
