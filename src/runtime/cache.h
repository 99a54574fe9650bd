#pragma once

#include <string>

#include "compiler/pipeline.h"
#include "runtime/cache_store.h"

namespace tegula::runtime {

/// A hash of the tile IR and of all else that decides the code, so that an entry cannot go stale. It names the entry's
/// folder in the cache.
std::string cache_key(const ir::Function& kernel, const compiler::Target& target, const ir::Options& options);

/// `compiler::compile` behind the disk cache, given the `cache_key` of the other three. A damaged entry is replaced,
/// and a cache that cannot be written only costs time.
compiler::Artifact compile_cached(const std::string& key, const ir::Function& kernel, const compiler::Target& target,
                                  const ir::Options& options, const compiler::Screen& screen = nullptr);

/// The same for the variant without guards. It is kept in the entry of the one with them, so that whoever copies that
/// folder, as PyTorch does, has both.
compiler::Artifact compile_general_cached(const std::string& key, const ir::Function& kernel,
                                          const compiler::Target& target, ir::Options options);

}  // namespace tegula::runtime
