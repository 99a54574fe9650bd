// Inline assembly, and library functions. Kernels call these by libdevice's names, and AMD's ocml serves most.

#include <llvm-c/Core.h>

#include <algorithm>
#include <charconv>

#include "amd/kernel.h"
#include "support/error.h"
#include "support/math_library.h"

namespace tegula::amd {
namespace {

using llvm::intrinsic;

/// Without the letter that gives the type.
constexpr std::pair<std::string_view, std::string_view> ocml_names[] = {
    {"cyl_bessel_i0", "i0"},    {"cyl_bessel_i1", "i1"},      {"normcdf", "ncdf"},
    {"normcdfinv", "ncdfinv"},  {"norm3d", "len3"},           {"norm4d", "len4"},
    {"rnorm3d", "rlen3"},       {"rnorm4d", "rlen4"},         {"powi", "pown"},
    {"isnand", "isnan"},        {"isinfd", "isinf"},          {"finite", "isfinite"},
    {"isfinited", "isfinite"},  {"signbitd", "signbit"},      {"fast_sin", "native_sin"},
    {"fast_cos", "native_cos"}, {"fast_exp", "native_exp"},   {"fast_exp10", "native_exp10"},
    {"fast_log", "native_log"}, {"fast_log2", "native_log2"}, {"fast_log10", "native_log10"},
    {"fast_tan", "tan"},        {"fast_tanh", "tanh"},        {"fast_pow", "pow"}};

Reg permute_bytes(Kernel& kernel, const Regs& in) {
  Reg selectors = kernel.word(0);
  for (int byte = 0; byte < 4; ++byte) selectors = selectors | (in[2] & (7 << 4 * byte)) << 4 * byte;
  return kernel.intrinsic("perm", {in[1], in[0], selectors});
}

Reg integer_function(Kernel& kernel, std::string_view name, const Regs& in) {
  bool is_signed = !name.starts_with('u');
  if (!is_signed) name.remove_prefix(1);
  int bits = in[0].lane().bits;
  auto wide = [&](int operand) { return in[operand].to_int(2 * bits, is_signed); };
  auto low_24 = [&](int operand) { return is_signed ? in[operand] << 8 >> 8 : in[operand] & 0xFFFFFF; };
  if (name.starts_with("brev")) return intrinsic("llvm.bitreverse", in);
  if (name.starts_with("ffs"))
    return select(equal(in[0], 0), in[0], intrinsic("llvm.cttz", in, {kernel.out.boolean(false)}) + 1).to(i32);
  if (name == "byte_perm") return permute_bytes(kernel, in);
  if (name == "mul24") return low_24(0) * low_24(1);
  if (name.starts_with("mul")) return (wide(0) * wide(1) >> bits).to_int(bits);
  if (name == "sad") return select(wide(0) < wide(1), in[1] - in[0], in[0] - in[1]) + in[2];
  if (name == "hadd" || name == "rhadd") return ((wide(0) + wide(1) + (name == "rhadd")) >> 1).to(i32);
  return {};
}

Reg float_function(Kernel& kernel, std::string_view name, const Regs& in, llvm::Lane result) {
  Reg x = in[0];
  if (x.lane() == f32 && name.ends_with('f')) name.remove_suffix(1);
  if (name == "fast_fdivide") return x * intrinsic("llvm.amdgcn.rcp", {in[1]});
  if (name == "frsqrt_rn") return (x.to(f64).like(1) / intrinsic("llvm.sqrt", {x.to(f64)})).to(f32);
  if (name == "saturate") return select(x > 0, select(x < 1, x, x.like(1)), x.like(0));
  if (name == "rcp64h") return ((x.like(1) / x).bitcast(i64) & ~int64_t{0xFFFFFFFF}).bitcast(f64);
  if (name == "llrint" || name == "llround") {
    LLVMTypeRef types[] = {kernel.out.type(i64), kernel.out.type(x.lane())};
    Reg whole = kernel.out.call_intrinsic("llvm.fptosi.sat", types,
                                          {intrinsic(name == "llrint" ? "llvm.roundeven" : "llvm.round", in)});
    return select(unequal(x, x), whole.like(INT64_MIN), whole);
  }
  if (const auto* other = std::ranges::find(ocml_names, name, [](auto names) { return names.first; });
      other != std::end(ocml_names))
    name = other->second;
  Reg value = kernel.call(concat("__ocml_", name, "_f", x.lane().bits), kernel.out.type(result), in);
  return name == "ilogb" ? select(unequal(x, x), value.like(INT32_MIN), value) : value;
}

/// As C would pass it.
LLVMTypeRef c_type(Kernel& kernel, Scalar type) {
  if (type == Scalar::BF16) return LLVMBFloatTypeInContext(kernel.context());
  return type == Scalar::Ptr ? kernel.pointer_type(Space::Flat)
                             : kernel.out.type(type == Scalar::F16 ? f16 : llvm::lane_of(type));
}

Reg reinterpret(Kernel& kernel, Reg value, LLVMTypeRef type) {
  return kernel.wrap(LLVMGetTypeKind(type) == LLVMPointerTypeKind
                         ? LLVMBuildPointerCast(kernel.out.builder(), value.ref, type, "")
                         : LLVMBuildBitCast(kernel.out.builder(), value.ref, type, ""));
}

Regs c_arguments(Kernel& kernel, const Op& op, Regs in) {
  for (size_t i = 0; i < in.size(); ++i)
    in[i] = reinterpret(kernel, in[i], c_type(kernel, kernel.scalar(op.operands[i])));
  return in;
}

Reg from_c(Kernel& kernel, Reg value, Scalar type) {
  return reinterpret(kernel, value,
                     type == Scalar::Ptr ? kernel.pointer_type(Space::Global) : kernel.out.type(llvm::lane_of(type)));
}

bool has_signature(Kernel& kernel, const Op& call, std::string_view signature) {
  std::string own;
  for (const ir::Values* values : {&call.results, &call.operands})
    for (ir::Value value : *values) {
      Scalar type = kernel.scalar(value);
      own += type == Scalar::F32   ? 'f'
             : type == Scalar::F64 ? 'd'
             : type == Scalar::I32 ? 'i'
             : type == Scalar::I64 ? 'l'
                                   : '?';
    }
  return own == signature;
}

Reg call_function(Kernel& kernel, const Op& op, const Regs& in) {
  size_t space = op.text.find(' ');
  std::string name = op.text.substr(0, space);
  Scalar result = kernel.scalar(op.result());
  if (!name.starts_with("__nv_")) {
    if (space != std::string::npos) kernel.user_libraries.insert(op.text.substr(space + 1));
    return from_c(kernel, kernel.call(name, c_type(kernel, result), c_arguments(kernel, op, in)), result);
  }
  Reg value;
  if (const MathFunction* known = find_math_function(name); known && has_signature(kernel, op, known->signature))
    value = in[0].lane().kind == llvm::Lane::Float ? float_function(kernel, known->name, in, llvm::lane_of(result))
                                                   : integer_function(kernel, known->name, in);
  if (!value)
    fail(ErrorKind::Unsupported, kernel.source.describe(op.location), ": AMD's math library has nothing like ", name);
  return value;
}

std::string_view constraints_of(const Op& op) { return std::string_view(op.text).substr(0, op.text.find('\n')); }

/// LLVM ends the process on malformed constraints and references to operands, so only the plain forms reach it.
void check_assembly(Kernel& kernel, const Op& op, std::string_view constraints, std::string_view code) {
  size_t results = op.results.size(), count = results + op.operands.size(), index = 0;
  bool is_valid = true;
  for (size_t at = 0; at <= constraints.size(); ++index) {
    std::string_view one = constraints.substr(at, constraints.find(',', at) - at);
    at += one.size() + 1;
    std::string_view kind = one.substr(index >= results ? 0 : one.starts_with("=&") ? 2 : one.starts_with('='));
    bool is_register = kind == "v" || kind == "s" || kind == "a" || kind == "r";
    if (index < results) is_valid &= is_register && one.starts_with('=');
    if (index >= results && index < count)
      is_valid &= is_register || (kind.size() == 1 && static_cast<size_t>(kind[0] - '0') < results);
    if (index >= count) is_valid &= one.size() > 3 && one.starts_with("~{") && one.find('}') == one.size() - 1;
  }
  if (!is_valid || index < count)
    fail(ErrorKind::Kernel, kernel.source.describe(op.location), ": the constraints '", constraints, "' must name ",
         results, " results and then ", op.operands.size(), " operands, as in '=v,v'");
  for (size_t at = code.find('$'); at != std::string_view::npos; at = code.find('$', at + 1)) {
    size_t number = count;
    std::from_chars(code.data() + at + 1, code.data() + code.size(), number);
    if (number >= count)
      fail(ErrorKind::Kernel, kernel.source.describe(op.location),
           ": each $ in the assembly must give an operand's number, below ", count);
  }
}

Regs inline_assembly(Kernel& kernel, const Op& op, const Regs& in) {
  std::string_view constraints = constraints_of(op), code = std::string_view(op.text).substr(constraints.size() + 1);
  check_assembly(kernel, op, constraints, code);
  SmallVector<LLVMTypeRef> types;
  for (ir::Value result : op.results) types.push_back(c_type(kernel, kernel.scalar(result)));
  LLVMTypeRef type =
      types.size() == 1 ? types[0] : LLVMStructTypeInContext(kernel.context(), types.data(), types.size(), false);
  Reg all = kernel.assembly(code, constraints, type, c_arguments(kernel, op, in), op.get(Attr::Impure));
  Regs results;
  for (ir::Value result : op.results) {
    Reg one =
        types.size() == 1 ? all : kernel.wrap(LLVMBuildExtractValue(kernel.out.builder(), all.ref, results.size(), ""));
    results.push_back(from_c(kernel, one, kernel.scalar(result)));
  }
  return results;
}

}  // namespace

bool holds_ptx(const ir::Function& function) {
  bool has_assembly = false;
  bool is_native = false;
  function.walk([&](const Op& op) {
    if (op.code != Opcode::InlineAsm) return;
    has_assembly = true;
    is_native |= constraints_of(op).find_first_of("vs") != std::string_view::npos;
  });
  return has_assembly && !is_native;
}

Regs translate_foreign(Kernel& kernel, const Op& op, const Regs& in) {
  return op.code == Opcode::Call ? Regs{call_function(kernel, op, in)} : inline_assembly(kernel, op, in);
}

}  // namespace tegula::amd
