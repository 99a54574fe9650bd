#pragma once

#include <string_view>

namespace tegula::nvidia {

inline constexpr int first_with_dependent_launch = 90;

/// A kernel that begins so may be started while the one before it is ending, whatever that one is. It never lets the
/// next one start early, since that may rely on its having ended.
inline constexpr std::string_view first_wait = "griddepcontrol.wait; // before all else";

inline bool waits_first(std::string_view ptx) { return ptx.find(first_wait) != ptx.npos; }

}  // namespace tegula::nvidia
