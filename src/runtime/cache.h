#pragma once

#include <string>

#include "compiler/artifact.h"
#include "ir/options.h"

namespace tegula::runtime {

/// TEGULA_CACHE_DIR, else TRITON_CACHE_DIR, else the user's cache folder; empty if the user has none. The variables are
/// read on each call, because PyTorch sets them for each job of its compile workers.
std::string cache_folder();

struct CacheEntry {
  std::string key;  ///< Names the entry's folder in the cache.
  compiler::Artifact artifact;
};

/// `compiler::compile` behind the disk cache. The key is a hash of the tile IR and of all else that decides the code,
/// so an entry cannot go stale. A damaged entry is replaced, and a cache that cannot be written only costs time.
CacheEntry compile_cached(const ir::Function& kernel, const compiler::Target& target, const ir::Options& options);

}  // namespace tegula::runtime
