#pragma once

#include <span>
#include <string>
#include <utility>

#include "ir/function.h"

// The bitcode libraries that a kernel's `call` ops draw on. The IR names them by path alone.
namespace tegula::compiler {

using Library = std::pair<std::string, std::string>;  ///< A name and a path, as in `extern_libs`.

/// Points each call that names no library at the first of these that has its function, if any does.
void attach_libraries(ir::Function& kernel, std::span<const Library> libraries);

/// A line for each library that the kernel names, which changes with the file's contents.
std::string describe_libraries(const ir::Function& kernel);

}  // namespace tegula::compiler
