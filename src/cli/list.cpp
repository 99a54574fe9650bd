#include "bundle/bundle.h"
#include "cli/verbs.h"
#include "support/error.h"

namespace tegula::cli {
namespace {

constexpr std::string_view help = R"(usage: tegula list BUNDLE

Lists a bundle's kernels, the signature of each variant, and the targets that it was built for.
)";

std::string describe(const bundle::Build& build) {
  size_t bytes = build.image.bytes.size();
  for (const bundle::GpuCode& code : build.gpu_codes) bytes += code.binary.size() + code.ptx.size();
  for (const auto& [scale, code] : build.retilings) bytes += code.binary.size() + code.ptx.size();
  bool lacks_binary = !build.is_for_cpu() && build.gpu_codes[0].binary.empty();
  return concat(build.target, ": ", bytes, " bytes", lacks_binary ? ", PTX only" : "",
                build.gpu_codes.size() > 1 ? ", with and without guards" : "",
                build.retilings.empty() ? "" : concat(", re-tiled for ", build.retilings.size(), " sizes of grid"));
}

std::string describe(const bundle::Kernel& kernel) {
  std::vector<std::string> parameters;
  for (const api::Parameter& parameter : kernel.parameters)
    parameters.push_back(parameter.name + (parameter.default_value ? "=" + api::spell(*parameter.default_value) : ""));
  std::string text = concat(kernel.name, "(", join(parameters, ", "), ")\n");
  for (const bundle::Variant& variant : kernel.variants) {
    text += concat("  ", api::spell(variant.forms), variant.options.spell(), "\n");
    for (const bundle::Build& build : variant.builds) text += concat("    ", describe(build), "\n");
  }
  return text;
}

int run(Words words) {
  if (words.empty()) refuse("which bundle?");
  if (words.size() > 1 || words[0].starts_with('-')) refuse("unexpected '", words.back(), "'");
  std::string bytes = read_input(std::string(words[0]));
  bundle::Bundle contents;
  try {
    contents = bundle::decode(bytes);
  } catch (const Error& error) {
    fail(error.kind(), words[0], error.what());
  }
  print(concat("built by tegula ", contents.release, "\n"));
  for (const bundle::Kernel& kernel : contents.kernels) print(describe(kernel));
  return 0;
}

}  // namespace

const Verb list_verb{"list", "list the kernels, variants and targets of a bundle", help, run};

}  // namespace tegula::cli
