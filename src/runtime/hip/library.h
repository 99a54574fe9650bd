#pragma once

#include <string>

// Finding HIP. Two copies in one process know nothing of each other's memory and streams, and PyTorch brings its own.
namespace tegula::runtime::hip {

/// Names the copy that the program will load, if it has not yet. It counts only before the first question about GPUs.
void expect_library(const std::string& path);

/// Whether the program has loaded HIP, or is expected to.
bool is_programs_choice();

/// A handle on the loaded copy, else the expected one, else ROCM_PATH's, the dynamic linker's or /opt/rocm's. Null if
/// there is none, and `problem` then says why.
void* open_library(std::string& problem);

}  // namespace tegula::runtime::hip
