#pragma once

#include <string>
#include <string_view>
#include <vector>

// Finding and running the vendors' assemblers and linkers.
namespace tegula {

/// Those of the `PATH`.
std::vector<std::string> program_folders();
/// Text that changes when a program is replaced; empty if there is no program at the path.
std::string identify_program(const std::string& path);
/// The paths at which there is a file, less those that lead to an earlier one's.
std::vector<std::string> distinct_files(const std::vector<std::string>& paths);

struct Binary {
  std::string bytes;
  std::string log;
};
/// Runs a command that turns its standard input into an ELF file on its standard output, with no file on any disk.
/// Throws `Assembler`, with the log, if it does not.
Binary make_binary(std::vector<std::string> command, std::string_view input);

}  // namespace tegula
