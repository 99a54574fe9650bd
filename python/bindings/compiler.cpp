#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "analysis/effects.h"
#include "bindings/launcher.h"
#include "bindings/without_gil.h"
#include "cli/command.h"
#include "compiler/checks.h"
#include "compiler/explain.h"
#include "compiler/machine.h"
#include "ir/text.h"
#include "launch/first_use.h"
#include "launch/workers.h"
#include "nvidia/ptxas.h"
#include "runtime/cache_store.h"
#include "support/bits.h"
#include "support/build_id.h"
#include "support/error.h"
#include "support/fork.h"
#include "support/sha256.h"
#include "support/system.h"

namespace tegula::python {
namespace {

using Kind = KernelArgument::Kind;
constexpr const char* kind_names[] = {"runtime", "one", "constant", "tuple", "descriptor"};

frontend::DType dtype_spelled(const std::string& spelling) {
  std::optional<frontend::DType> dtype = frontend::parse_dtype(spelling);
  if (!dtype) fail(ErrorKind::Argument, "'", spelling, "' is not a type; a signature has such as i32, fp16 and *bf16");
  return *dtype;
}

KernelArgument runtime_argument(const std::string& spelling, int32_t divisibility) {
  if (!is_power_of_two(divisibility))
    fail(ErrorKind::Argument, "a divisibility must be a power of two, not ", divisibility);
  return {.kind = Kind::Runtime, .dtype = dtype_spelled(spelling), .divisibility = divisibility};
}

KernelArgument descriptor_argument(const std::string& element, const std::vector<int32_t>& block, bool pads_with_nan,
                                   bool rounds_to_tf32, int32_t divisibility) {
  KernelArgument argument = runtime_argument(element, divisibility);
  argument.kind = Kind::Descriptor;
  argument.block_shape = std::span(block);
  argument.pads_with_nan = pads_with_nan;
  argument.rounds_to_tf32 = rounds_to_tf32;
  return argument;
}

Lowered lower(nb::handle function, const std::vector<KernelArgument>& arguments, const std::string& target,
              const nb::dict& options, const std::optional<std::string>& name) {
  Lowered lowered;
  auto front_end = [&](const frontend::Settings& settings) {
    lowered.reads = lower_kernel(function, arguments, settings);
    if (name) lowered.reads.function.name = *name;
    return std::move(lowered.reads.function);
  };
  lowered.compilation = std::make_shared<launch::Compilation>(
      front_end, read_options(options), compiler::parse_target(target), compiler::checks_requested());
  return lowered;
}

/// With the artifact itself in bytes. Any thread may run it.
nb::dict compile(const Lowered& lowered, bool is_general) {
  const launch::Compilation& compilation = *lowered.compilation;
  compiler::Artifact artifact;
  std::string serialized;
  {
    WithoutGil unlocked;
    artifact = is_general ? compilation.general() : compilation.guarded();
    serialized = compiler::serialize(artifact);
  }
  nb::dict facts = facts_of(artifact, compilation.key);
  facts["artifact"] = nb::bytes(serialized.data(), serialized.size());
  return facts;
}

/// Calls `inspect` with a kernel as it was compiled for one occasion.
template <auto inspect>
auto inspecting(const std::string& tile_text, const std::string& target, const nb::dict& keywords,
                const std::vector<uint8_t>& finer, uint32_t scale, bool guards) {
  ir::Options options = launch::back_end_options(read_options(keywords));
  options.guards &= guards;
  if (options.guards) options = launch::scaled(options, std::bit_cast<gpu::Scale>(scale));
  launch::Finer assumed = options.guards ? launch::Finer(std::span(finer)) : launch::Finer();
  WithoutGil unlocked;
  compiler::Target found = launch::as_found(compiler::parse_target(target), true);
  DelayFork whole;
  return inspect(launch::refined(ir::parse(tile_text), assumed), found, options);
}

/// The value of each option that has an effect, or that bundles store.
nb::dict settle_options(const nb::dict& keywords) {
  launch::Options options = read_options(keywords).settled();
  nb::dict all;
  for (launch::Option option : launch::number_options()) {
    const launch::OptionRow& row = row_of(option);
    int value = *options.get(option);
    all[nb::str(row.name.data(), row.name.size())] =
        row.kind == launch::OptionRow::Flag ? nb::cast(value != 0) : nb::cast(value);
  }
  all["arch"] = options.architecture;
  all["extern_libs"] = nb::tuple(nb::cast(options.libraries));
  return all;
}

}  // namespace

launch::Options read_options(const nb::dict& keywords) {
  launch::Options options;
  for (auto [name, value] : keywords)
    if (std::optional<launch::Option> option = launch::find_option(nb::str(name).c_str()))
      Reader::read_option(*option, value.ptr(), options);
  if (keywords.contains("only_grid"))
    options.only_launch = {read_grid("only_grid", keywords["only_grid"]),
                           nb::cast<uint32_t>(keywords["multiprocessors"])};
  return options;
}

nb::dict facts_of(const compiler::Artifact& artifact, const std::string& key) {
  nb::dict listings;
  for (const compiler::Artifact::Listing& listing : artifact.listings) {
    listings[listing.name.c_str()] =
        listing.name == "hsaco" ? nb::bytes(listing.text.data(), listing.text.size()) : nb::cast(listing.text);
  }
  nb::dict facts;
  facts["code"] = nb::bytes(artifact.code.data(), artifact.code.size());
  facts["key"] = key;
  facts["name"] = artifact.name;
  facts["entry"] = artifact.entry;
  facts["listings"] = listings;
  facts["uses_raw_pointers"] = artifact.uses_raw_pointers;
  facts["plain_abi"] = artifact.recipe.is_plain() && !artifact.is_checked();
  facts["threads"] = artifact.threads;
  facts["shared_bytes"] = artifact.shared_bytes;
  facts["registers"] = artifact.registers;
  facts["spill_bytes"] = artifact.spill_bytes;
  return facts;
}

void bind_compiler(nb::module_& module) {
  // A daemon thread may still be compiling when the process begins to destroy its static variables.
  Py_AtExit([] {
    launch::stop_background();
    DelayFork::await_others();
  });
  nb::class_<KernelArgument>(module, "Argument")
      .def_static("runtime", runtime_argument)
      .def_static("descriptor", descriptor_argument)
      .def_static("one", [] { return KernelArgument{.kind = Kind::One, .dtype = frontend::int32}; })
      .def_static(
          "constant", [](nb::object value) { return KernelArgument{.kind = Kind::Constexpr, .constant = value}; },
          nb::arg("value").none())
      .def_static(
          "tuple",
          [](std::vector<KernelArgument> items, nb::handle named) {
            return KernelArgument{.kind = Kind::Tuple,
                                  .constant = named.is_none() ? nb::object() : nb::borrow(named),
                                  .items = std::move(items)};
          },
          nb::arg("items"), nb::arg("named").none())
      .def_prop_ro("kind", [](const KernelArgument& self) { return kind_names[static_cast<size_t>(self.kind)]; })
      .def_prop_ro("spelling", launch::spell_type<nb::object>)
      .def_prop_ro("value", [](const KernelArgument& self) { return self.constant ? self.constant : nb::none(); })
      .def_ro("divisibility", &KernelArgument::divisibility)
      .def_ro("items", &KernelArgument::items);
  nb::class_<Lowered>(module, "Lowered")
      .def_prop_ro("key", [](const Lowered& self) { return self.compilation->key; })
      .def_prop_ro("target", [](const Lowered& self) { return concat(self.compilation->target); })
      .def("compile", compile, nb::arg("general") = false)
      .def("effects", [](const Lowered& self) {
        nb::list effects;
        for (const analysis::ParameterEffects& each : analysis::parameter_effects(self.compilation->function))
          effects.append(nb::make_tuple(each.reads, each.writes));
        return effects;
      });
  module.def("lower", lower, nb::arg("function"), nb::arg("arguments"), nb::arg("target"), nb::arg("options"),
             nb::arg("name").none() = nb::none());
  module.def("settle_options", settle_options);
  module.def("explain", inspecting<compiler::explain>);
  module.def("plans", inspecting<compiler::list_plans>);
  module.def("shared_bytes_of", [](const std::string& gpu) {
    return compiler::machine_of(compiler::parse_target(gpu)).shared_bytes_per_block;
  });
  module.def("lanes_of",
             [](const std::string& gpu) { return compiler::machine_of(compiler::parse_target(gpu)).lanes; });
  module.def("keeps_to_proven", [](const std::string& target) {
    WithoutGil unlocked;
    return launch::as_found(compiler::parse_target(target), true).only_proven;
  });
  module.def("parse_target", [](const std::string& name) { return concat(compiler::parse_target(name)); });
  module.def("cache_folder", runtime::cache_folder);
  module.def("build_id", [] { return std::string(build_id()); });
  module.def("sha256", [](const std::string& text) { return sha256(text); });
  module.def("write_file", [](const std::string& path, const nb::bytes& content) {
    return write_file_atomically(path, {content.c_str(), content.size()}, /*is_private=*/true);
  });
  module.def("add_package_folder", nvidia::add_package_folder);
  module.def("ptxas_paths", [] { return nvidia::find_ptxas().value_or(nvidia::Ptxas()).paths; });
  module.def("run_command", [](const nb::list& words, const std::string& more_verbs) {
    std::vector<const char*> texts;
    for (nb::handle word : words) texts.push_back(nb::cast<nb::bytes>(word).c_str());
    return cli::run_command(static_cast<int>(texts.size()), texts.data(), more_verbs.c_str());
  });
}

}  // namespace tegula::python
