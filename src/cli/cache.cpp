#include "cli/verbs.h"
#include "runtime/cache_store.h"
#include "support/error.h"

namespace tegula::cli {
namespace {

constexpr std::string_view help =
    R"(usage: tegula cache          show where compiled kernels are kept, and how much room they take
       tegula cache clear    remove them; other files in the folder stay

TEGULA_CACHE_DIR names the folder, and TEGULA_CACHE_MB bounds its size.
)";

std::string mebibytes(uint64_t bytes) {
  uint64_t tenths = (bytes * 10 + (1 << 20) - 1) >> 20;
  return concat(tenths / 10, ".", tenths % 10, " MiB");
}

int run(Words words) {
  bool clears = words.size() == 1 && words[0] == "clear";
  if (!clears && !words.empty()) refuse("unexpected '", words.back(), "'");
  std::string folder = runtime::cache_folder();
  if (folder.empty()) fail(ErrorKind::Argument, "there is no cache, since neither TEGULA_CACHE_DIR nor HOME is set");
  runtime::CacheUsage usage = runtime::trim_cache(UINT64_MAX);
  if (!clears) {
    print(concat("folder   ", folder, "\nentries  ", usage.entries, "\nsize     ", mebibytes(usage.bytes),
                 " of at most ", mebibytes(runtime::cache_bound()), "\n"));
    return 0;
  }
  if (uint64_t left = runtime::trim_cache(0).entries)
    fail(ErrorKind::Device, "cannot remove ", left, " entries from ", folder);
  print(concat("removed ", usage.entries, usage.entries == 1 ? " entry (" : " entries (", mebibytes(usage.bytes),
               ") from ", folder, "\n"));
  return 0;
}

}  // namespace

const Verb cache_verb{"cache", "show or clear the cache of compiled kernels", help, run};

}  // namespace tegula::cli
