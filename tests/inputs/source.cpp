// Any text, as a Python file: it is loaded and its kernels are lowered, or there is an error that is not ours.

#include <algorithm>

#include "ir/verify.h"
#include "standalone/source_file.h"
#include "support/error.h"

namespace {

using namespace tegula;

template <typename Work>
void may_refuse(const Work& work) {
  try {
    work();
  } catch (const Error& error) {
    if (error.kind() == ErrorKind::Internal) throw;
  }
}

frontend::Argument argument_for(const standalone::KernelParameter& parameter, size_t index) {
  if (!parameter.is_constexpr) return {.dtype = index < 3 ? frontend::float32.pointer() : frontend::int32};
  auto value = std::make_shared<frontend::Value>(parameter.default_value.value_or(frontend::Value::integer(16)));
  return {.kind = frontend::Argument::Kind::Constexpr, .constant = value};
}

void run_layer(const standalone::Layer& layer) {
  if (const auto* heuristic = std::get_if<standalone::Heuristic>(&layer))
    heuristic->compute([](std::string_view) { return frontend::Value::integer(100); });
  else
    std::get<standalone::Autotuning>(layer).prune({{"x", standalone::array_value(frontend::float32, 0)}});
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* bytes, size_t size) {
  may_refuse([&] {
    standalone::SourceFile file = standalone::SourceFile::parse({bytes, size}, "input.py");
    for (const std::string& name : file.kernel_names()) {
      standalone::KernelDefinition kernel = file.kernel(name);
      std::vector<frontend::Argument> arguments;
      for (const auto& parameter : kernel.parameters) arguments.push_back(argument_for(parameter, arguments.size()));
      may_refuse([&] { ir::verify(kernel.lower(arguments, {.architecture = 90})); });
      may_refuse([&] { std::ranges::for_each(kernel.layers({.architecture = 90}), run_layer); });
    }
  });
  return 0;
}
