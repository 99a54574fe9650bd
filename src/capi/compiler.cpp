// Source files, tuning and compiling ahead of time.

#include <tegula/tegula.h>

#include "api/call.h"
#include "api/constants.h"
#include "api/errors.h"
#include "api/jit_kernel.h"
#include "api/layers.h"
#include "bundle/ahead_of_time.h"
#include "standalone/source_file.h"

struct tegula_bytes {
  std::string bytes;
};

namespace tegula::api {
namespace {

class SourceModule : public Module {
 public:
  explicit SourceModule(standalone::SourceFile file) : file_(std::move(file)), names_(file_.kernel_names()) {}

  std::span<const std::string> kernel_names() const override { return names_; }
  std::shared_ptr<const Kernel> kernel(std::string_view name) const override { return make_kernel(file_.kernel(name)); }

 private:
  standalone::SourceFile file_;
  std::vector<std::string> names_;
};

std::vector<std::string> parameter_names(const Kernel& kernel, const char* const* names) {
  std::vector<std::string> list;
  for (; names && *names; ++names) {
    if (!kernel.find(*names)) fail(ErrorKind::Argument, kernel.name, " has no parameter '", *names, "'");
    list.emplace_back(*names);
  }
  return list;
}

standalone::Autotuning read_tuning(const Kernel& kernel, const tegula_tuning& given) {
  standalone::Autotuning tuning{.key = parameter_names(kernel, given.key),
                                .reset_to_zero = parameter_names(kernel, given.reset_to_zero),
                                .restore_value = parameter_names(kernel, given.restore_value)};
  if (given.config_count == 0) fail(ErrorKind::Argument, "autotuning ", kernel.name, " needs a configuration");
  for (const tegula_config& config : list_of(given.configs, given.config_count, "the list of configurations")) {
    standalone::NamedValues& values = tuning.configs.emplace_back();
    for (const tegula_argument& argument : list_of(config.arguments, config.argument_count, "a configuration"))
      values.emplace_back(required(argument.name, "the name of a configuration's argument"), value_of(argument));
  }
  return tuning;
}

}  // namespace
}  // namespace tegula::api

using namespace tegula;
using namespace tegula::api;

tegula_error* tegula_source_load(const char* path, tegula_module** module) {
  return guarded([&] {
    required(module, "the place for the module");
    *module =
        new tegula_module{std::make_unique<SourceModule>(standalone::SourceFile::open(required(path, "the path")))};
  });
}

tegula_error* tegula_source_from_text(const char* text, size_t size, const char* path, tegula_module** module) {
  return guarded([&] {
    required(module, "the place for the module");
    std::span<const char> letters = list_of(text, size, "the text");
    auto file = standalone::SourceFile::parse({letters.begin(), letters.end()}, path ? path : "<text>");
    *module = new tegula_module{std::make_unique<SourceModule>(std::move(file))};
  });
}

tegula_error* tegula_kernel_autotune(const tegula_kernel* kernel, const tegula_tuning* tuning, tegula_kernel** tuned) {
  return guarded([&] {
    required(tuned, "the place for the kernel");
    const std::shared_ptr<const Kernel>& inner = required(kernel, "the kernel")->kernel;
    *tuned = new tegula_kernel{with_autotuning(inner, read_tuning(*inner, *required(tuning, "the tuning")))};
  });
}

const char* tegula_bytes_data(const tegula_bytes* bytes) { return bytes->bytes.c_str(); }
size_t tegula_bytes_size(const tegula_bytes* bytes) { return bytes->bytes.size(); }
void tegula_bytes_free(tegula_bytes* bytes) { delete bytes; }

tegula_error* tegula_kernel_compile(const tegula_kernel* kernel, const char* signature, const char* target,
                                    tegula_output output, tegula_bytes** bytes) {
  return guarded([&] {
    required(bytes, "the place for the result");
    *bytes = new tegula_bytes{bundle::compile_to(output, *required(kernel, "the kernel")->kernel,
                                                 required(signature, "the signature"), required(target, "the target"))};
  });
}

tegula_error* tegula_bundle_build(const tegula_variant* variants, size_t variant_count, const char* const* targets,
                                  size_t target_count, tegula_bytes** bytes) {
  return guarded([&] {
    required(bytes, "the place for the result");
    std::vector<bundle::VariantRequest> requests;
    for (const tegula_variant& variant : list_of(variants, variant_count, "the list of variants"))
      requests.push_back(
          {required(variant.kernel, "a kernel")->kernel.get(), required(variant.signature, "a signature")});
    std::vector<std::string> names;
    for (const char* target : list_of(targets, target_count, "the list of targets"))
      names.emplace_back(required(target, "a target"));
    *bytes = new tegula_bytes{bundle::build_bundle(requests, names)};
  });
}
