#include "nvidia/ptx.h"

#include <algorithm>
#include <bit>
#include <map>
#include <set>
#include <utility>

#include "ir/search.h"
#include "nvidia/coalescing.h"
#include "nvidia/dependent_launch.h"
#include "nvidia/instructions.h"
#include "nvidia/target.h"
#include "support/error.h"

namespace tegula::nvidia {
namespace {

using ir::Attr;
using ir::BlockId;
using ir::Op;
using ir::Opcode;
using ir::Scalar;
using ir::Value;

/// The ops without regions whose results may be in any register.
Operands select_instructions(Writer& out, const Instruction& instruction) {
  const Op& op = instruction.op;
  const Operands& in = instruction.in;
  switch (ir::info(op.code).rule) {
    case ir::TypeRule::SameInteger: return {integer_arithmetic(out, op.code, in)};
    case ir::TypeRule::SameFloat: return {float_arithmetic(out, op.code, op.attributes, in)};
    case ir::TypeRule::Comparison: return {compare(out, op.get<ir::Compare>(Attr::Compare), in[0], in[1])};
    default: break;
  }

  Scalar type = op.results.empty() ? Scalar::Token : instruction.result_type();
  auto rounding = op.get<ir::Rounding>(Attr::Rounding);
  auto special = [&](const std::string& name) { return Operands{out.make(Scalar::I32, "mov.u32", {name})}; };
  switch (op.code) {
    case Opcode::ProgramId: return special(concat("%ctaid.", "xyz"[op.get(Attr::Axis)]));
    case Opcode::NumPrograms: return special(concat("%nctaid.", "xyz"[op.get(Attr::Axis)]));
    case Opcode::ThreadId: return special("%tid.x");
    case Opcode::SharedBase: out.declare(".extern .shared .align 1024 .b8 $shared[];"); return special("$shared");
    case Opcode::Select: return {select(out, in[0], in[1], in[2])};
    case Opcode::AddPtr: return {add_pointer(out, in[0], in[1], op.get(Attr::Scale))};

    case Opcode::Trunc:
    case Opcode::SExt:
    case Opcode::ZExt: return {resize_integer(out, in[0], type, op.code == Opcode::SExt)};
    case Opcode::FCast: return {convert_float(out, in[0], type, rounding)};
    case Opcode::SToF:
    case Opcode::UToF: return {integer_to_float(out, in[0], op.code == Opcode::SToF, type, rounding)};
    case Opcode::FToS:
    case Opcode::FToU: return {float_to_integer(out, in[0], type, op.code == Opcode::FToS)};
    case Opcode::Pack: return {pack(out, in)};
    case Opcode::Unpack: return unpack(out, in[0], type);
    case Opcode::PackCast: return {pack_cast(out, in[0], in[1], op.get<Scalar>(Attr::LhsType))};

    case Opcode::Load:
    case Opcode::LoadGlobal: return load_global(out, instruction);
    case Opcode::LoadShared: return load_shared(out, instruction);
    case Opcode::Store:
    case Opcode::StoreGlobal: store_global(out, instruction); return {};
    case Opcode::StoreShared: store_shared(out, instruction); return {};

    case Opcode::PrefetchMapRoom: prefetch_map_room(out, instruction); return {};
    case Opcode::ClaimTensorMaps: return {claim_tensor_maps(out, instruction)};
    case Opcode::RewriteTensorMap: rewrite_tensor_map(out, instruction); return {};
    case Opcode::FenceTensorMaps: fence_tensor_maps(out, instruction); return {};
    case Opcode::ReturnTensorMaps: return_tensor_maps(out, instruction); return {};

    case Opcode::ClaimColumns:
    case Opcode::EndClaims:
    case Opcode::ReturnColumns:
    case Opcode::StoreColumns:
    case Opcode::AwaitColumns:
    case Opcode::FenceColumns:
    case Opcode::Umma:
    case Opcode::UmmaCommit: tensor_memory(out, instruction); return {};

    case Opcode::Assume: return {};
    case Opcode::Print: print_message(out, instruction); return {};
    case Opcode::Call: return library_call(out, instruction);
    case Opcode::InlineAsm: return inline_assembly(out, instruction);
    default: return cooperative(out, instruction);
  }
}

std::string file_table(const ir::Function& function) {
  std::string table;
  for (size_t file = 0; file < function.files.size(); ++file) {
    table += concat(".file ", file, " \"");
    for (char letter : function.files[file]) table += concat(letter == '"' || letter == '\\' ? "\\" : "", letter);
    table += "\"\n";
  }
  return table;
}

/// Walks the function: knows where each value is, and turns regions into branches.
class Printer {
 public:
  Printer(const ir::Function& function, const PtxOptions& options)
      : function_(function),
        options_(options),
        generation_(generation_of(options.capability)),
        out_(generation_.capability),
        coalescing_(coalesce(function)),
        uses_(ir::count_uses(function)),
        places_(function.value_count()),
        group_registers_(function.value_count()) {
    function.walk([&](const Op& op) {
      if (op.code == Opcode::FDiv) ++quotients_[op.operands[1]];
      if (op.code == Opcode::Mul || op.code == Opcode::UMulHigh)
        halves_[{op.operands[0], op.operands[1]}].insert(op.code);
      acquires_by_fence_ |= op.code == Opcode::Fence && op.get<ir::Ordering>(Attr::Ordering) == ir::Ordering::Acquire;
    });
  }

  std::string run() {
    std::string parameters = load_parameters();
    auto waits_itself = [](const Op& op) { return op.text.find("griddepcontrol") != std::string::npos; };
    if (out_.capability >= first_with_dependent_launch && !any_op(function_, waits_itself)) out_.verbatim(first_wait);
    print_ops(ir::Function::body());
    out_.emit("ret");
    asserts_.write_handlers(out_);

    std::string ptx =
        concat(".version ", std::max(out_.version, generation_.ptx_version), "\n.target sm_", generation_.capability,
               generation_.is_exclusive ? "a" : "", "\n.address_size 64\n\n", out_.declarations(), "\n.visible .entry ",
               entry_name(function_.name), '(', parameters, ")\n.reqntid ", 32 * function_.warps, '\n');
    if (function_.cluster > 1) ptx += concat(".explicitcluster\n.reqnctapercluster ", function_.cluster, ", 1, 1\n");
    if (options_.resident_blocks) ptx += concat(".minnctapersm ", options_.resident_blocks, '\n');
    if (options_.max_registers) ptx += concat(".maxnreg ", options_.max_registers, '\n');
    return concat(ptx, "{\n", out_.register_declarations(), out_.code(), "}\n",
                  options_.has_locations ? file_table(function_) : "");
  }

 private:
  Scalar type_of(Value value) const { return function_.type(value).element; }
  bool is_grouped(Value value) const { return coalescing_.group[value.index] != Coalescing::alone; }

  /// Where a value is, or for one of a group, where it will be.
  Operand place(Value value) {
    Value origin = coalescing_.origin[value.index];
    if (!is_grouped(origin)) return places_[origin.index].as(type_of(value));
    Operand& shared = group_registers_[coalescing_.group[origin.index]];
    if (!shared) shared = out_.fresh(type_of(value));
    return shared.as(type_of(value));
  }

  Operands places(std::span<const Value> values) {
    Operands operands;
    for (Value value : values) operands.push_back(place(value));
    return operands;
  }

  /// Settles results that were just computed from `in`.
  void define(std::span<const Value> values, std::span<const Operand> results, std::span<const Operand> in = {}) {
    for (size_t i = 0; i < results.size(); ++i) {
      Operand result = results[i];
      // An input's register may be written again while the result lives.
      bool is_borrowed = std::ranges::any_of(in, [&](Operand input) { return input.same_register(result); });
      if (!is_grouped(values[i]))
        places_[values[i].index] = is_borrowed ? out_.copy(result) : result;
      else if (is_borrowed)
        out_.move(place(values[i]), result);
      else
        out_.move_last_use(place(values[i]), result);
    }
  }

  /// Moves the last of `from` into the registers of `to`.
  void transfer(std::span<const Value> to, const ir::Values& from) {
    out_.move_all(places(to), places(from.from(from.size() - to.size())));
  }

  std::string load_parameters() {
    std::string list;
    const ir::Values& arguments = function_.block(ir::Function::body()).arguments;
    for (size_t i = 0; i < arguments.size(); ++i) {
      std::string name = concat("$parameter", i);
      list += i ? ",\n\t" : "\n\t";
      Operand argument;
      if (function_.parameters[i].is_tensor_map) {
        list += concat(".param .align 64 .b8 ", name, "[128]");
        argument = out_.make(Scalar::Ptr, "cvta.param.u64", {out_.make(Scalar::Ptr, "mov.b64", {name})});
      } else {
        Scalar type = type_of(arguments[i]), stored = ir::integer_of_width(8 * ir::byte_width(type));
        list += concat(".param .b", ir::bit_width(stored), ' ', name);
        argument = out_.make(stored, typed("ld.param", 'b', ir::bit_width(stored)), {concat('[', name, ']')});
        if (type == Scalar::I1) argument = resize_integer(out_, argument, type);
      }
      define({&arguments[i], 1}, {&argument, 1});
    }
    return list;
  }

  /// A fence acquires only through an atomic that reads, which `red` does not.
  bool must_read(const Op& atomic) const {
    return acquires_by_fence_ || std::ranges::any_of(atomic.results, [&](Value old) { return uses_[old.index] > 0; });
  }

  /// All but the block's `yield`.
  void print_ops(BlockId block) {
    for (ir::OpId id : function_.block(block).ops) print(function_.op(id));
  }

  /// `(x & a) ^ b` as one instruction, which ptxas does not form if both are constants.
  bool print_masked_xor(const Op& op) {
    const Op* mask = function_.definition(op.operands[0], Opcode::And);
    if (!mask || type_of(op.result()) != Scalar::I32 || uses_[mask->result().index] != 1) return false;
    // The register of a group may have been written again since the mask read it.
    if (mask->block != op.block || is_grouped(coalescing_.origin[mask->operands[0].index])) return false;
    Operands in = places(ir::Values{mask->operands[0], mask->operands[1], op.operands[1]});
    if (!in[1].is_constant || !in[2].is_constant) return false;
    define(op.results, Operands{out_.make(Scalar::I32, "lop3.b32", {in[0], in[1], in[2], 0x6A})});
    return true;
  }

  /// The IR spells it `smax(x, 0 - x)`.
  bool print_absolute(const Op& op) {
    for (size_t side : {0, 1}) {
      const Op* negation = function_.definition(op.operands[side], Opcode::Sub);
      Value x = op.operands[1 - side];
      if (!negation || negation->operands[1] != x || constant_bits(function_, negation->operands[0]) != 0) continue;
      if (type_of(x) != Scalar::I32) return false;
      define(op.results, Operands{out_.make(Scalar::I32, "abs.s32", {place(x)})});
      return true;
    }
    return false;
  }

  bool print_quotient(const Op& op) {
    Value divisor = op.operands[1];
    if (type_of(divisor) != Scalar::F32 || op.get(Attr::Precise) || op.get(Attr::Rounding)) return false;
    Operands in = places(op.operands);
    if (in[1].is_constant) return false;
    define(op.results, Operands{divide_approximately(out_, in[0], in[1], analysis::bounds_of(function_, divisor),
                                                     quotients_[divisor] > 1)});
    return true;
  }

  /// Converts an 8-bit float together with its neighbour in a word. ptxas merges the two conversions.
  bool print_paired_widening(const Op& op) {
    const Op* unpack = function_.definition(op.operands[0], Opcode::Unpack);
    if (!unpack || type_of(op.operands[0]) != Scalar::F8E4M3) return false;
    size_t position = function_.position(op.operands[0]);
    // The register of the lower one holds both, unless a group writes it again.
    Value lower = unpack->results[position & ~size_t{1}];
    if (is_grouped(coalescing_.origin[lower.index])) return false;
    Operands pair = widen_float8_pair(out_, place(lower), Scalar::F8E4M3);
    if (pair.empty()) return false;
    define(op.results, Operands{convert_float(out_, pair[position % 2], type_of(op.result()),
                                              op.get<ir::Rounding>(Attr::Rounding))});
    return true;
  }

  /// Where both halves of a product are used, as in random numbers, ptxas merges the two wide ones into one.
  bool print_half_of_product(const Op& op) {
    if (type_of(op.result()) != Scalar::I32 || halves_[{op.operands[0], op.operands[1]}].size() < 2) return false;
    Operands in = places(op.operands);
    Operand whole = out_.make(Scalar::I64, "mul.wide.u32", {out_.in_register(in[0]), in[1]});
    define(op.results, Operands{unpack(out_, whole, Scalar::I32)[op.code == Opcode::UMulHigh]});
    return true;
  }

  /// A 64-bit product with a power of two as a shift, which ptxas merges with a sum. It makes one instruction of the
  /// product only if the other factor was extended from 32 bits.
  bool print_shift(const Op& op) {
    bool is_pointer = op.code == Opcode::AddPtr;
    Value factor = op.operands[is_pointer ? 1 : 0];
    uint64_t scale = is_pointer ? op.get(Attr::Scale) : constant_bits(function_, op.operands[1]).value_or(0);
    if (type_of(factor) != Scalar::I64 || place(factor).is_constant || scale == 1 || !std::has_single_bit(scale) ||
        function_.definition(factor, Opcode::SExt) || function_.definition(factor, Opcode::ZExt))
      return false;
    Operand product = out_.make(Scalar::I64, "shl.b64", {place(factor), std::countr_zero(scale)});
    define(op.results, Operands{is_pointer ? add_pointer(out_, place(op.operands[0]), product, 1) : product});
    return true;
  }

  /// False if the op's instructions do not depend on the ops around it.
  bool print_in_context(const Op& op) {
    switch (op.code) {
      case Opcode::Xor: return print_masked_xor(op);
      case Opcode::SMax: return print_absolute(op);
      case Opcode::FDiv: return print_quotient(op);
      case Opcode::FCast: return print_paired_widening(op);
      case Opcode::UMulHigh: return print_half_of_product(op);
      case Opcode::Mul: return print_half_of_product(op) || print_shift(op);
      case Opcode::AddPtr: return print_shift(op);
      default: return false;
    }
  }

  void print_location(ir::Location location) {
    if (!options_.has_locations || std::exchange(location_, location) == location) return;
    out_.verbatim(concat(".loc ", location.file, ' ', location.line, ' ', location.column));
  }

  void print(const Op& op) {
    print_location(op.location);
    if (print_in_context(op)) return;
    switch (op.code) {
      case Opcode::Yield:
      case Opcode::Bitcast:
      case Opcode::Hint: return;
      case Opcode::Constant:
        places_[op.result().index] = Operand::constant(type_of(op.result()), op.get(Attr::Bits));
        return;
      case Opcode::For: return print_for(op);
      case Opcode::While: return print_while(op);
      case Opcode::If: return print_if(op);
      case Opcode::WgmmaFence: transfer(op.results, op.operands); return out_.emit("wgmma.fence.sync.aligned");
      case Opcode::WgmmaWait: return out_.emit("wgmma.wait_group.sync.aligned", {op.get(Attr::Count)});
      default: break;
    }

    Instruction instruction{function_, op, places(op.operands)};
    switch (op.code) {
      case Opcode::Wgmma: transfer(op.results, op.operands); return wgmma(out_, instruction, places(op.results));
      case Opcode::LoadColumns:
        for (Value result : op.results)
          if (!is_grouped(result)) places_[result.index] = out_.fresh(type_of(result));
        return tensor_memory(out_, instruction, places(op.results));
      case Opcode::Assert: return asserts_.check(out_, instruction);
      case Opcode::Fence: return fence(out_, op);
      case Opcode::Atomic:
      case Opcode::CompareExchange: return define(op.results, atomic(out_, instruction, must_read(op)));
      case Opcode::AddGlobal: return define(op.results, add_global(out_, instruction, must_read(op)));
      default: return define(op.results, select_instructions(out_, instruction), instruction.in);
    }
  }

  /// Lanes cannot part on their way into a region that holds an op which they must execute together.
  std::string_view branch_of(const Op& op) const {
    bool is_uniform = op.get<bool>(Attr::Uniform);
    for (BlockId region : op.regions)
      for (ir::OpId inner : function_.block(region).ops)
        is_uniform = is_uniform || ir::has_trait(function_.op(inner).code, ir::Convergent);
    return is_uniform ? "bra.uni" : "bra";
  }

  /// The test is at the bottom. `advance` takes the body's `yield`, hands on its values, and returns whether to go on.
  template <typename Advance>
  void print_loop(const Op& loop, Operand first_condition, const Advance& advance) {
    std::string top = out_.fresh_label(), done = out_.fresh_label();
    std::string_view branch = branch_of(loop);
    transfer(loop.results, loop.operands);
    out_.emit_unless(first_condition, branch, {done});
    out_.place(top);
    // Unrolling is decided before this point; ptxas would only take longer.
    out_.verbatim(".pragma \"nounroll\";");
    print_ops(loop.regions[0]);
    out_.emit_if(advance(function_.terminator(loop.regions[0])), branch, {top});
    out_.place(done);
  }

  void print_for(const Op& loop) {
    Operand count = place(loop.operands[0]), zero = Operand::constant(count.type, 0);
    Operand index = places_[function_.block(loop.regions[0]).arguments[0].index] = out_.copy(zero);
    Operand runs = count.is_constant ? Operand::constant(Scalar::I1, sign_extend(count.bits, count.width()) > 0)
                                     : compare(out_, ir::Compare::Gt, count, zero);
    print_loop(loop, runs, [&](const Op& yield) {
      transfer(loop.results, yield.operands);
      out_.emit(typed("add", 's', index.width()), {index, index, 1});
      return compare(out_, ir::Compare::Lt, index, count);
    });
  }

  void print_while(const Op& loop) {
    // A condition may share its register with a carried value.
    auto condition_of = [&](const Op& op) { return out_.copy(place(op.operands[0])); };
    print_loop(loop, condition_of(loop), [&](const Op& yield) {
      Operand condition = condition_of(yield);
      transfer(loop.results, yield.operands);
      return condition;
    });
  }

  void print_if(const Op& op) {
    auto print_side = [&](BlockId side) {
      print_ops(side);
      transfer(op.results, function_.terminator(side).operands);
    };
    std::string otherwise = out_.fresh_label();
    std::string_view branch = branch_of(op);
    out_.emit_unless(place(op.operands[0]), branch, {otherwise});
    print_side(op.regions[0]);
    if (op.results.empty() && function_.block(op.regions[1]).ops.size() == 1) return out_.place(otherwise);

    std::string done = out_.fresh_label();
    out_.emit(branch, {done});
    out_.place(otherwise);
    print_side(op.regions[1]);
    out_.place(done);
  }

  const ir::Function& function_;
  PtxOptions options_;
  Generation generation_;
  Writer out_;
  Coalescing coalescing_;
  std::vector<uint32_t> uses_;
  std::vector<Operand> places_;  ///< By value, for those that are alone.
  std::vector<Operand> group_registers_;
  std::map<Value, int> quotients_;                              ///< How many have this divisor.
  std::map<std::pair<Value, Value>, std::set<Opcode>> halves_;  ///< Which are taken of each product.
  bool acquires_by_fence_ = false;
  Asserts asserts_;
  ir::Location location_;
};

}  // namespace

std::string entry_name(std::string_view kernel_name) {
  auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_'; };
  std::string name;
  for (char c : kernel_name)
    name += is_letter(c) || (c >= '0' && c <= '9') ? concat(c) : concat('_', int{static_cast<unsigned char>(c)});
  constexpr std::string_view reserved[] = {"",           "_",       "WARP_SZ",           "function_name",
                                           "inlined_at", "vprintf", assert_record_symbol};
  bool is_allowed = std::ranges::find(reserved, name) == std::end(reserved) && is_letter(name[0]);
  return is_allowed ? name : "kernel_" + name;
}

std::string architecture_name(int capability) {
  return concat("sm_", capability, generation_of(capability).is_exclusive ? "a" : "");
}

std::string print_ptx(const ir::Function& function, const PtxOptions& options) {
  TEGULA_ASSERT(function.level == ir::Level::Thread && function.warps > 0);
  return Printer(function, options).run();
}

}  // namespace tegula::nvidia
