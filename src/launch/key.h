#pragma once

#include <cstring>
#include <string_view>

#include "support/small_vector.h"

namespace tegula::launch {

/// Words that are equal just for launches that share a variant. Each item starts with a word whose low byte says what
/// it is, and which tells how many follow. A language's own constants take the tags below `first_launch_tag`.
using Key = SmallVector<uint64_t, 96>;
inline constexpr uint64_t first_launch_tag = 0x80;

inline void append_letters(Key& key, std::string_view text) {
  key.push_back(text.size());
  size_t first = key.size();
  key.resize(first + (text.size() + 7) / 8);
  if (!text.empty()) std::memcpy(key.data() + first, text.data(), text.size());
}

}  // namespace tegula::launch
