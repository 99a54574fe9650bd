#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The disk cache as files. An entry is a folder that is named by a hash. There are no locks: a file appears whole or
// not at all, and whoever finds one missing makes it again. The cache's folder may be shared with other programs, whose
// files are never counted or removed.
namespace tegula::runtime {

/// TEGULA_CACHE_DIR, else TRITON_CACHE_DIR, else the user's cache folder; empty if the user has none. The variables are
/// read on each call, because PyTorch sets them for each job of its compile workers.
std::string cache_folder();
/// In bytes, from TEGULA_CACHE_MB.
uint64_t cache_bound();

/// `name` is "HASH/FILE". Gives nothing for a file that another user could have written, since entries hold code.
std::optional<std::string> read_cached(const std::string& name);
/// For this user alone. Removes the entries that have gone unused longest, to stay under the bound. A cache that cannot
/// be written only costs time.
void write_cached(const std::string& name, std::string_view bytes);

struct CacheUsage {
  uint64_t entries = 0;
  uint64_t bytes = 0;
};
/// Removes entries until at most `most` bytes are left, if it can, and returns what is left.
CacheUsage trim_cache(uint64_t most);

}  // namespace tegula::runtime
