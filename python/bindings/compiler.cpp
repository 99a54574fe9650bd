#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "analysis/effects.h"
#include "bindings/host.h"
#include "bindings/interop.h"
#include "bindings/without_gil.h"
#include "cli/command.h"
#include "compiler/checks.h"
#include "compiler/explain.h"
#include "compiler/libraries.h"
#include "ir/text.h"
#include "nvidia/ptxas.h"
#include "runtime/cache.h"
#include "runtime/settings.h"
#include "support/bits.h"
#include "support/build_id.h"
#include "support/error.h"
#include "support/fork.h"
#include "support/sha256.h"
#include "support/system.h"

namespace tegula::python {
namespace {

using Kind = KernelArgument::Kind;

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

LoweredKernel lower(nb::handle function, const std::vector<KernelArgument>& arguments, const std::string& target_name,
                    bool debug, bool checks_overflow, int num_warps, const std::string& forced_precision,
                    const std::vector<compiler::Library>& libraries) {
  compiler::Target target = compiler::parse_target(target_name);
  frontend::Settings settings = runtime::settings_for(target, forced_precision);
  settings.debug = debug;
  settings.checks_overflow = checks_overflow;
  settings.num_warps = num_warps;
  LoweredKernel kernel = lower_kernel(function, arguments, settings);
  if (!target.runs_on_host()) compiler::attach_libraries(kernel.function, libraries);
  return kernel;
}

/// An artifact as plain Python data: itself in bytes, and the facts that `CompiledKernel` shows.
nb::dict describe(const compiler::Artifact& artifact, const std::string& serialized, const std::string& key) {
  nb::dict listings;
  for (const compiler::Artifact::Listing& listing : artifact.listings) {
    listings[listing.name.c_str()] =
        listing.name == "hsaco" ? nb::bytes(listing.text.data(), listing.text.size()) : nb::cast(listing.text);
  }
  nb::list effects;
  for (const compiler::Artifact::Parameter& parameter : artifact.parameters)
    effects.append(nb::make_tuple(parameter.read, parameter.written));
  nb::dict facts;
  facts["artifact"] = nb::bytes(serialized.data(), serialized.size());
  facts["code"] = nb::bytes(artifact.code.data(), artifact.code.size());
  facts["key"] = key;
  facts["name"] = artifact.name;
  facts["entry"] = artifact.entry;
  facts["listings"] = listings;
  facts["effects"] = effects;
  facts["uses_raw_pointers"] = artifact.uses_raw_pointers;
  facts["plain_abi"] = artifact.recipe.is_plain() && !artifact.is_checked();
  facts["threads"] = artifact.threads;
  facts["shared_bytes"] = artifact.shared_bytes;
  facts["registers"] = artifact.registers;
  facts["spill_bytes"] = artifact.spill_bytes;
  return facts;
}

/// The back end's share of one compilation, which any thread may run.
struct Job {
  const ir::Function& kernel;
  compiler::Target target;
  ir::Options options;
  std::string key = runtime::cache_key(kernel, target, options);

  template <auto Compile>
  nb::dict run() const {
    compiler::Artifact artifact;
    std::string serialized;
    {
      WithoutGil unlocked;
      artifact = Compile(key, kernel, target, options);
      serialized = compiler::serialize(artifact);
    }
    return describe(artifact, serialized, key);
  }
};

void make_job(Job* self, const LoweredKernel& kernel, const std::string& target, int num_warps, int num_stages,
              int max_registers, int waves_per_eu, int matrix_instr_nonkdim, bool fp_fusion, bool guards,
              bool plain_abi) {
  new (self) Job{kernel.function,
                 compiler::parse_target(target),
                 {.num_warps = num_warps,
                  .num_stages = num_stages,
                  .max_registers = max_registers,
                  .waves_per_eu = waves_per_eu,
                  .matrix_instr_nonkdim = matrix_instr_nonkdim,
                  .fp_fusion = fp_fusion,
                  .guards = guards && !plain_abi,
                  .plain_abi = plain_abi,
                  .checked = compiler::checks_requested()}};
}

std::string explain(const std::string& tile_text, const std::string& target, int num_warps, int num_stages,
                    int max_registers, int waves_per_eu, int matrix_instr_nonkdim, bool fp_fusion, bool guards) {
  WithoutGil unlocked;
  DelayFork whole;
  return compiler::explain(ir::parse(tile_text), compiler::parse_target(target),
                           {.num_warps = num_warps,
                            .num_stages = num_stages,
                            .max_registers = max_registers,
                            .waves_per_eu = waves_per_eu,
                            .matrix_instr_nonkdim = matrix_instr_nonkdim,
                            .fp_fusion = fp_fusion,
                            .guards = guards});
}

}  // namespace

void bind_compiler(nb::module_& module) {
  // A daemon thread may still be compiling when the process begins to destroy its static variables.
  Py_AtExit(DelayFork::await_others);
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
          nb::arg("items"), nb::arg("named").none());
  nb::class_<LoweredKernel>(module, "LoweredKernel")
      .def("rename", [](LoweredKernel& kernel, const std::string& name) { kernel.function.name = name; })
      .def("effects", [](const LoweredKernel& kernel) {
        nb::list effects;
        for (auto [reads, writes] : analysis::parameter_effects(kernel.function))
          effects.append(nb::make_tuple(reads, writes));
        return effects;
      });
  module.def("lower", lower);
  nb::class_<Job>(module, "Job")
      .def("__init__", make_job, nb::arg("kernel"), nb::arg("target"), nb::arg("num_warps"), nb::arg("num_stages"),
           nb::arg("max_registers"), nb::arg("waves_per_eu"), nb::arg("matrix_instr_nonkdim"), nb::arg("fp_fusion"),
           nb::arg("guards"), nb::arg("plain_abi"), nb::keep_alive<1, 2>())
      .def_ro("key", &Job::key)
      .def("run", &Job::run<runtime::compile_cached>)
      .def("run_general", &Job::run<runtime::compile_general_cached>);
  module.def("explain", explain, nb::arg("tile_text"), nb::arg("target"), nb::arg("num_warps"), nb::arg("num_stages"),
             nb::arg("max_registers"), nb::arg("waves_per_eu"), nb::arg("matrix_instr_nonkdim"), nb::arg("fp_fusion"),
             nb::arg("guards"));
  module.def("parse_target", [](const std::string& name) { return concat(compiler::parse_target(name)); });
  module.def("cache_folder", runtime::cache_folder);
  module.def("read_cached", [](const std::string& name) {
    std::string bytes = runtime::read_cached(name).value_or("");
    return nb::bytes(bytes.data(), bytes.size());
  });
  module.def("write_cached", [](const std::string& name, const nb::bytes& content) {
    runtime::write_cached(name, {content.c_str(), content.size()});
  });
  module.def("build_id", [] { return std::string(build_id()); });
  module.def("sha256", [](const std::string& text) { return sha256(text); });
  module.def("write_file", [](const std::string& path, const nb::bytes& content) {
    return write_file_atomically(path, {content.c_str(), content.size()}, /*is_private=*/true);
  });
  module.def("add_package_folder", nvidia::add_package_folder);
  module.def("run_command", [](const nb::list& words, const std::string& more_verbs) {
    std::vector<const char*> texts;
    for (nb::handle word : words) texts.push_back(nb::cast<nb::bytes>(word).c_str());
    return cli::run_command(static_cast<int>(texts.size()), texts.data(), more_verbs.c_str());
  });
}

}  // namespace tegula::python
