#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The little that the library asks of the operating system.
namespace tegula {

/// An environment variable's value; empty if it is not set.
std::string_view environment(const char* name);
/// Whether a variable is set to anything but "" or "0".
bool environment_flag(const char* name);

/// The path with the size and the time of the last change, for cache keys; empty if there is no such file.
std::string file_identity(const std::string& path);
/// Stops soon after `most` bytes.
std::optional<std::string> read_file(const std::string& path, size_t most = SIZE_MAX);
/// Creates the folders on the way. Readers see the old file or the new one, never a part. Returns whether it worked.
/// A private file, and the folders made for it, are for this user alone.
bool write_file_atomically(const std::string& path, std::string_view bytes, bool is_private = false);

}  // namespace tegula
