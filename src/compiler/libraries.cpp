#include "compiler/libraries.h"

#include <set>
#include <vector>

#include "support/error.h"
#include "support/sha256.h"
#include "support/system.h"

namespace tegula::compiler {

void attach_libraries(ir::Function& kernel, std::span<const Library> libraries) {
  std::vector<ir::OpId> calls;
  kernel.walk([&](const ir::Op& op) {
    if (op.code == ir::Opcode::Call && op.text.find(' ') == std::string::npos) calls.push_back(op.id);
  });
  for (const auto& [name, path] : libraries) {
    if (calls.empty()) return;
    std::optional<std::string> bitcode = read_file(path);
    if (!bitcode) fail(ErrorKind::Argument, "cannot read ", path, ", which extern_libs names");
    // Bitcode has kept its symbols as plain text since LLVM 5; libdevice is older.
    std::erase_if(calls, [&](ir::OpId call) {
      std::string& text = kernel.op(call).text;
      bool found = name == "libdevice" ? text.starts_with("__nv_") : bitcode->find(text) != std::string::npos;
      if (found) text += " " + path;
      return found;
    });
  }
}

std::string describe_libraries(const ir::Function& kernel) {
  std::set<std::string> paths;
  kernel.walk([&](const ir::Op& op) {
    size_t space = op.code == ir::Opcode::Call ? op.text.find(' ') : std::string::npos;
    if (space != std::string::npos) paths.insert(op.text.substr(space + 1));
  });
  std::string text;
  for (const std::string& path : paths) text += concat("library ", sha256(read_file(path).value_or("")), "\n");
  return text;
}

}  // namespace tegula::compiler
