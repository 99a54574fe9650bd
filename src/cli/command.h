#pragma once

namespace tegula::cli {

/// Runs the `tegula` command on the words after its name. Returns 0, 1 if the work failed, or 2 if the words are wrong.
/// Python's command passes its own verbs as `more_verbs`, for `--help` to list.
int run_command(int count, const char* const* words, const char* more_verbs = "");

}  // namespace tegula::cli
