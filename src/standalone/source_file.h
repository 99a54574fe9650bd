#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "standalone/kernel_definition.h"

namespace tegula::standalone {

class Program;

/// The kernels of a Python file, read without Python. Only the definitions that a kernel needs are evaluated, so the
/// rest of the file may hold any host code. Copies are cheap, and any thread may use one.
class SourceFile {
 public:
  /// Throws an `Error` of kind `Argument` if the file cannot be read, and of kind `Kernel` if it is not Python.
  static SourceFile open(const std::string& path);
  /// `name` stands for the file in messages. The text can import no modules of its own.
  static SourceFile parse(std::string text, std::string name);

  /// The jit functions that the file defines at its top level, in order.
  std::vector<std::string> kernel_names() const;
  /// Throws an `Error` of kind `Argument`, which lists the kernels, if there is none of this name.
  KernelDefinition kernel(std::string_view name) const;

 private:
  explicit SourceFile(std::shared_ptr<Program> program) : program_(std::move(program)) {}

  std::shared_ptr<Program> program_;
};

}  // namespace tegula::standalone
