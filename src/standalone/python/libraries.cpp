// What definitions of kernels take from modules: the language, the decorators, facts about the target, and a little of
// Python's standard library. `tegula` is another name for `triton` here.

#include <unistd.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <numbers>

#include "frontend/builtins/builtin.h"
#include "standalone/python/modules.h"
#include "standalone/python/natives.h"
#include "support/limits.h"

namespace tegula::standalone {
namespace {

using frontend::Number;

bool is_among(std::string_view word, std::string_view words) {
  return words.find(concat(" ", word, " ")) != std::string_view::npos;
}

/// For a module of the language, the prefix of the builtins in it.
std::optional<std::string_view> prefix_of(std::string_view path) {
  constexpr std::string_view language = "triton.language";
  if (!path.starts_with(language)) return std::nullopt;
  path.remove_prefix(language.size());
  if (path.empty() || is_among(path, " .core .math .random .standard ")) return "";
  if (is_among(path, " .extra.libdevice .extra.cuda.libdevice .extra.hip.libdevice ")) return "libdevice.";
  if (path == ".extra.cuda") return "cuda.";
  if (path == ".target_info") return "target_info.";
  if (is_among(path, " .extra .extra.hip ")) return "extra.";
  return std::nullopt;
}

/// Modules, classes and objects that are known by name, and for what the tables below hold of them.
constexpr std::string_view named_things =
    " __future__ enum enum.IntEnum functools itertools math os typing triton triton.runtime triton.runtime.autotuner"
    " triton.runtime.driver triton.runtime.driver.active triton.tools triton.tools.tensor_descriptor"
    " triton.tools.tensor_descriptor.TensorDescriptor triton.language.PropagateNan triton.language.block_type"
    " triton.language.const triton.language.dtype triton.language.tensor triton.language.tensor_descriptor ";

Value optional(const Value& value, Value fallback) { return is_given(value) ? value : std::move(fallback); }

Value decorator(std::string name, const NamedValues& settings) {
  return *find_native("triton.<decorate>", {make<Record>(std::move(name), settings)});
}

Value decorate(Interpreter&, Values x) {
  bool is_jit = type_name(x[0]) == "jit";
  if (is_jit ? !as<Function>(known(x[1])) || as<Function>(x[1])->node.text.empty() : !as<Decorated>(known(x[1])))
    reject("@", type_name(x[0]), " cannot decorate this ", type_name(x[1]));
  return make<Decorated>(x[0], x[1]);
}

Value jit(Interpreter& in, Values x) {
  Value apply =
      decorator("jit", {{"do_not_specialize", x[1]}, {"do_not_specialize_on_alignment", x[2]}, {"debug", x[3]}});
  return is_given(x[0]) ? in.call(apply, {{x[0]}}) : apply;
}

Value autotune(Interpreter&, Values x) {
  return decorator("autotune", {{"configs", x[0]},
                                {"key", x[1]},
                                {"prune_configs_by", x[2]},
                                {"reset_to_zero", x[3]},
                                {"restore_value", x[4]},
                                {"pre_hook", x[5]},
                                {"post_hook", x[6]}});
}

Value config(Interpreter&, Values x) {
  auto option = [&](size_t index, Value fallback) { return x[index].unset() ? std::move(fallback) : x[index]; };
  return make<Record>("Config", NamedValues{{"kwargs", x[0]},
                                            {"num_warps", option(1, Value::integer(4))},
                                            {"num_stages", option(2, Value::integer(3))},
                                            {"num_ctas", option(3, Value::integer(1))},
                                            {"maxnreg", option(4, {})},
                                            {"pre_hook", option(5, {})}});
}

const frontend::Settings& target(Interpreter& in) { return in.modules.settings; }

Value current_target(Interpreter& in, Values) {
  int architecture = target(in).architecture;
  bool is_hip = target(in).backend == "hip";
  NamedValues facts{{"backend", Value::string(target(in).backend)}};
  if (target(in).backend == "cuda")
    facts.insert(facts.end(), {{"arch", Value::integer(architecture)}, {"warp_size", Value::integer(32)}});
  Value gfx = Value::string("gfx" + format(in, Value::integer(architecture), "x"));
  if (is_hip) facts.insert(facts.end(), {{"arch", gfx}, {"warp_size", Value::integer(64)}});
  return make<Record>("target", facts);
}

Value device_capability(Interpreter& in, Values) {
  if (target(in).backend != "cuda") needs_python("the capability of a GPU that is not the target");
  return in.make_tuple({Value::integer(target(in).architecture / 10), Value::integer(target(in).architecture % 10)});
}

Value next_power_of_two(Interpreter&, Values x) {
  int64_t number = integer_of(x[0]);
  return Value::integer(number <= 0 ? 0 : std::bit_ceil(static_cast<uint64_t>(number)));
}

Value ceiling_division(Interpreter& in, Values x) {
  Value raised = in.binary(Operator::Sub, in.binary(Operator::Add, x[0], x[1]), Value::integer(1));
  return in.binary(Operator::FloorDiv, raised, x[1]);
}

double real_of(const Value& value) {
  if (!value.number()) reject("expected a number, not this ", type_name(value));
  return value.number()->as_double();
}

template <double (*function)(double)>
Value real_function(Interpreter&, Values x) {
  double result = function(real_of(x[0]));
  if (!std::isfinite(result) && std::isfinite(real_of(x[0]))) reject("math domain error");
  return Number::of_float(result);
}

template <double (*function)(double)>
Value rounding(Interpreter& in, Values x) {
  bool is_whole = x[0].number() && !x[0].number()->is_float();
  return in.call(*find_native("int"), {{is_whole ? x[0] : real_function<function>(in, x)}});
}

Value logarithm(Interpreter& in, Values x) {
  Value natural = real_function<::log>(in, x);
  return x[1].unset() ? natural : in.binary(Operator::Div, natural, real_function<::log>(in, x.subspan(1)));
}

Value product(Interpreter& in, Values x) {
  std::vector<Value> rows{in.make_tuple({})};
  for (const Value& factor : in.iterate(in.binary(Operator::Mul, x[0], optional(x[1], Value::integer(1))))) {
    std::vector<Value> items = in.iterate(factor);
    for (const Value& row : std::exchange(rows, {}))
      for (const Value& item : items) rows.push_back(in.binary(Operator::Add, row, in.make_tuple({item})));
  }
  return make<List>(std::move(rows));
}

Value call_partial(Interpreter& in, Values x) {
  Value named = in.binary(Operator::Or, x[2], x[4]);
  return in.call(x[0], {in.iterate(in.binary(Operator::Add, x[1], x[3])), entries_of(named)});
}

Value environment(Interpreter& in) {
  if (!in.modules.environment.is_none()) return in.modules.environment;
  NamedValues variables;
  for (char** entry = environ; entry && *entry; ++entry) {
    std::string text = *entry;
    if (size_t equals = text.find('='); equals != std::string::npos)
      variables.emplace_back(text.substr(0, equals), Value::string(text.substr(equals + 1)));
  }
  return in.modules.environment = make_dict(variables);
}

Value first(Interpreter&, Values x) { return x[0]; }
frontend::DType dtype_of(const Value& type) { return type.type()->dtype; }
Record& record(const Value& value) { return *as<Record>(value); }

constexpr NativeEntry entries[] = {
    {"triton.<decorate>", "settings fn", decorate},
    {"triton.jit", "fn? do_not_specialize? do_not_specialize_on_alignment? debug? **others", jit},
    {"triton.autotune",
     "configs key prune_configs_by? reset_to_zero? restore_value? pre_hook? post_hook? *rest **others", autotune},
    {"triton.heuristics", "values", [](Interpreter&, Values x) { return decorator("heuristics", {{"values", x[0]}}); }},
    {"triton.constexpr_function", "fn", first},
    {"triton.Config", "kwargs num_warps? num_stages? num_ctas? maxnreg? pre_hook?", config},
    {"triton.cdiv", "x y", ceiling_division},
    {"triton.next_power_of_2", "n", next_power_of_two},
    {"triton.runtime.driver.active.get_current_target", "", current_target},
    {"triton.language.target_info.current_target", "", current_target},
    {"Config.all_kwargs", "self", [](Interpreter&, Values x) { return make_dict(entries_of(record(x[0]))); }},
    {"array.data_ptr", "self", [](Interpreter&, Values x) { return record(x[0])["_address"]; }},
    {"array.element_size", "self",
     [](Interpreter&, Values x) { return Value::integer((dtype_of(record(x[0])["dtype"]).bits() + 7) / 8); }},
    {"dtype.is_block", "self",
     [](Interpreter&, Values x) {
       return Value::boolean(!x[0].type()->shape.empty() && !x[0].type()->is_block_pointer);
     }},
    {"dtype.is_const", "self", [](Interpreter&, Values x) { return Value::boolean(dtype_of(x[0]).is_const); }},
    {"dtype.is_standard_floating", "self",
     [](Interpreter&, Values x) { return Value::boolean(dtype_of(x[0]).is_float() && !dtype_of(x[0]).is_float8()); }},
    {"int.bit_length", "self",
     [](Interpreter&, Values x) {
       frontend::Int128 number = integer_of(x[0]);
       return Value::integer(std::bit_width(static_cast<uint64_t>(number < 0 ? -number : number)));
     }},

    {"torch.cuda.get_device_capability", "device?", device_capability},
    {"torch.cuda.is_available", "",
     [](Interpreter& in, Values) { return Value::boolean(target(in).backend != "cpu"); }},

    {"functools.<identity>", "function", first},
    {"functools.<partial>", "<function> <first> <named> *rest **more", call_partial},
    {"functools.cache", "function", first},
    {"functools.lru_cache", "maxsize? typed?",
     [](Interpreter&, Values x) { return as<Function>(x[0]) ? x[0] : *find_native("functools.<identity>"); }},
    {"functools.partial", "<function> *first **named",
     [](Interpreter&, Values x) { return *find_native("functools.<partial>", {x.begin(), x.end()}); }},
    {"itertools.product", "*factors repeat?", product},
    {"math.ceil", "x", rounding<::ceil>},
    {"math.exp", "x", real_function<::exp>},
    {"math.floor", "x", rounding<::floor>},
    {"math.log", "x base?", logarithm},
    {"math.log10", "x", real_function<::log10>},
    {"math.log2", "x", real_function<::log2>},
    {"math.pow", "x y",
     [](Interpreter& in, Values x) { return in.binary(Operator::Pow, Number::of_float(real_of(x[0])), x[1]); }},
    {"math.sqrt", "x", real_function<::sqrt>},
    {"os.getenv", "key default?",
     [](Interpreter& in, Values x) { return in.find_item(environment(in), x[0]).value_or(optional(x[1], {})); }},
};

std::optional<Value> library_constant(Interpreter& in, std::string_view path) {
  if (path == "math.pi") return Number::of_float(std::numbers::pi);
  if (path == "math.e") return Number::of_float(std::numbers::e);
  if (path == "math.inf") return Number::of_float(HUGE_VAL);
  if (path == "math.nan") return Number::of_float(NAN);
  if (path == "os.environ") return environment(in);
  if (path == "typing.TYPE_CHECKING") return Value::boolean(false);
  if (path == "torch.version.hip" && target(in).backend != "hip") return Value();
  if (path == "triton.language.PropagateNan.NONE") return Value::integer(0);
  if (path == "triton.language.PropagateNan.ALL") return Value::integer(0xFFFF);
  if (path == "triton.language.TRITON_MAX_TENSOR_NUMEL") return Value::integer(limits::tile_elements);
  if (path == "triton.language.pi32_t") return frontend::int32.pointer();
  if (path == "torch.float8_e4m3fn") return frontend::float8e4nv;
  if (path == "torch.float8_e5m2") return frontend::float8e5;
  if (path.starts_with("torch.")) return frontend::parse_dtype(path.substr(path.find('.') + 1));
  return std::nullopt;
}

}  // namespace

std::span<const NativeEntry> library_functions() { return entries; }

bool is_known_library(std::string_view path) {
  return path == "tegula" || prefix_of(path) || is_among(path, named_things);
}

Value import_library(std::string_view dotted_name) {
  std::string path(dotted_name);
  if (path == "tegula" || path.starts_with("tegula.")) path.replace(0, path.find('.'), "triton");
  if (path.starts_with("triton.language.") && !prefix_of(path))
    throw ImportError(concat("there is no module '", dotted_name, "'"));
  return make<Library>(std::move(path));
}

std::optional<Value> library_member(Interpreter& in, const std::string& owner, std::string_view name) {
  if (name == "__name__") return Value::string(owner);
  std::optional<std::string_view> prefix = prefix_of(owner);
  bool reexports = is_among(owner, " triton.runtime triton.runtime.autotuner triton.runtime.jit ") && name != "driver";
  std::string path = concat(reexports ? "triton" : prefix == "" ? "triton.language" : owner, ".", name);
  if (prefix) {
    if (const frontend::Builtin* builtin = frontend::find_builtin(concat(*prefix, name))) return builtin;
    bool is_spelled_out = name.find("int") != std::string_view::npos || name.find("float") != std::string_view::npos;
    if (std::optional<frontend::DType> dtype = frontend::parse_dtype(name); dtype && prefix == "" && is_spelled_out)
      return *dtype;
  }
  // The tables also hold methods, under the name of their class.
  if (is_known_library(owner) || reexports || owner == "torch.cuda")
    if (std::optional<Value> function = find_native(path)) return function;
  if (std::optional<Value> constant = library_constant(in, path)) return constant;
  if (is_known_library(path) || is_among(path, " torch.Tensor torch.cuda torch.version ")) return make<Library>(path);
  bool is_for_classes = is_among(name, " _aggregate aggregate aggregate_replace builtin extern slice void ");
  if (prefix && !is_for_classes) return std::nullopt;
  needs_python("'", owner, ".", name, "'");
}

NamedValues entries_of(Record& config) {
  NamedValues named = entries_of(config["kwargs"]);
  for (const char* option : {"num_warps", "num_ctas", "num_stages", "maxnreg"}) {
    if (config[option].is_none()) continue;
    std::erase_if(named, [&](const auto& entry) { return entry.first == option; });
    named.emplace_back(option, config[option]);
  }
  return named;
}

}  // namespace tegula::standalone
