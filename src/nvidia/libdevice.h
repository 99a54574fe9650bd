#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tegula::nvidia {

/// A function of a bitcode library, as PTX to paste in place of a call: any real call would serialise the kernel's
/// wgmmas.
struct LibraryFunction {
  std::vector<int> widths;   ///< In bits: the result's, then the parameters'.
  std::string declarations;  ///< What the module must hold once, such as tables.
  std::string code;          ///< A block in which `$0` is the result, `$1` the first argument, and so on.
};

/// Compiles the function with LLVM on first use. An empty `library` means NVIDIA's libdevice. The result lives as long
/// as the process; several threads may call at once.
const LibraryFunction& library_function(std::string_view name, std::string_view library);

}  // namespace tegula::nvidia
