#pragma once

#include <memory>
#include <string>
#include <vector>

#include "runtime/cpu/executable.h"

namespace tegula::cpu {

/// A compiled kernel, linked so far that running it needs no linker: it works at the start of any page, once the
/// addresses of the host's functions are filled in.
struct Image {
  struct Import {
    std::string symbol;
    uint32_t offset = 0;       ///< Of the 8 bytes for its address.
    bool is_optional = false;  ///< Whether the code tests that address for null.
  };

  std::string bytes;  ///< Code and constants.
  uint32_t entry = 0;
  std::vector<Import> imports;
  abi::Description description{};
};

/// From what `cpu::compile` made for any target.
Image link(std::string_view object);

/// The host's function that an image imports; null if there is none.
void* find_symbol(const std::string& symbol);

/// Copies an image into executable memory. Its offsets must lie within it. It has one protection throughout, so the
/// system merges the mappings of neighbouring kernels, of which a process may have only some 65,000.
std::unique_ptr<Code> map_image(const Image& image);

}  // namespace tegula::cpu
