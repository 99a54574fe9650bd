#include <cmath>

#include "analysis/combining.h"
#include "nvidia/instructions.h"
#include "support/error.h"

namespace tegula::nvidia {
namespace {

using ir::Attr;
using ir::Cache;
using ir::Combine;
using ir::Opcode;
using ir::Ordering;
using ir::Scalar;

/// ".b32", ".v4.b16".
std::string access_shape(std::span<const Operand> values) {
  return typed(values.size() == 1 ? "" : values.size() == 2 ? ".v2" : ".v4", 'b', values[0].width());
}

std::string access_values(Writer& out, std::span<const Operand> values) {
  return values.size() == 1 ? concat(values[0].as_integer()) : out.vector(values);
}

/// An instruction takes a cache operator or an eviction priority, never both.
std::string_view cache_hint(const ir::Op& op, bool is_load) {
  switch (op.get<Cache>(Attr::Cache)) {
    case Cache::GlobalLevel: return ".cg";
    case Cache::Streaming: return ".cs";
    case Cache::AllLevels: return is_load ? ".ca" : "";
    case Cache::FetchAgain: return is_load ? ".cv" : "";
    case Cache::WriteBack: return is_load ? "" : ".wb";
    case Cache::WriteThrough: return is_load ? "" : ".wt";
    case Cache::Default: break;
  }
  constexpr std::string_view priorities[] = {"", ".L1::evict_first", ".L1::evict_last"};
  return priorities[op.get(Attr::Eviction)];
}

/// A priority counts in the second cache only through a policy, which is one more operand.
void emit_access(Writer& out, const Instruction& access, std::string_view mnemonic, std::span<const Operand> values,
                 Argument to, Argument from) {
  auto eviction = access.op.get<ir::Eviction>(Attr::Eviction);
  if (eviction == ir::Eviction::Normal || access.op.get(Attr::Cache) || access.op.get(Attr::Volatile))
    return out.emit_if(access.in[1], concat(mnemonic, access_shape(values)), {to, from});
  const char* priority = eviction == ir::Eviction::First ? "first" : "last";
  Operand policy = out.make(Scalar::I64, concat("createpolicy.fractional.L2::evict_", priority, ".b64"), {"1.0"});
  out.emit_if(access.in[1], concat(mnemonic, ".L2::cache_hint", access_shape(values)), {to, from, policy});
}

void store(Writer& out, const Instruction& store, std::string_view mnemonic, Attr offset) {
  std::span<const Operand> values = store.in.from(2);
  emit_access(out, store, mnemonic, values, out.address(store.in[0], store.op.get(offset)), access_values(out, values));
}

std::string_view scope_of(const ir::Op& op) {
  constexpr std::string_view scopes[] = {".gpu", ".cta", ".sys"};
  return scopes[op.get(Attr::Scope)];
}

std::string atomic_qualifiers(const ir::Op& op) {
  constexpr std::string_view orderings[] = {".relaxed", ".acquire", ".release", ".acq_rel"};
  return concat(orderings[op.get(Attr::Ordering)], scope_of(op), ".global");
}

/// Whether `red` may stand for an `atom` whose result is unused.
bool acquires_nothing(const ir::Op& op) {
  auto ordering = op.get<Ordering>(Attr::Ordering);
  return ordering == Ordering::Relaxed || ordering == Ordering::Release;
}

/// The end of the mnemonic, or nothing if the hardware lacks this atomic.
std::string native_atomic(const Writer& out, const ir::Op& op, Operand value) {
  int width = value.width();
  if (op.code == Opcode::CompareExchange) return width == 8 ? "" : typed(".cas", 'b', width);
  auto combine = op.get<Combine>(Attr::Combine);
  if (combine == Combine::FAdd) {
    if (value.type == Scalar::BF16 && out.capability < 90) return "";
    return concat(width == 16 ? ".add.noftz." : ".add.", float_name(value.type));
  }
  return width < 32 ? "" : integer_combination(combine, width);
}

/// What an atomic leaves in memory that held `old`.
Operand combined(Writer& out, const Instruction& atomic, Operand old) {
  Operand value = atomic.in[2];
  if (atomic.op.code == Opcode::CompareExchange)
    return select(out, compare(out, ir::Compare::Eq, old.as_integer(), atomic.in[3].as_integer()), value, old);
  auto combine = atomic.op.get<Combine>(Attr::Combine);
  if (combine == Combine::Exchange) return value;
  Opcode code = analysis::opcode_of(combine);
  if (ir::is_integer(value.type)) return integer_arithmetic(out, code, Operands{old, value});
  return float_arithmetic(out, code, {{Attr::Precise, true}}, Operands{old, value});
}

/// Retries a compare-and-swap of the element, or of the aligned word that holds a byte. `result` is kept where
/// `predicate` is false.
Operand emulated_atomic(Writer& out, const Instruction& atomic, Operand predicate, Operand result) {
  Operand pointer = out.in_register(atomic.in[0]);
  Scalar type = atomic.in[2].type;
  int width = ir::bit_width(type);
  Scalar word_type = width == 8 ? Scalar::I32 : ir::integer_of_width(width);
  int word_width = ir::bit_width(word_type);
  std::string retry = out.fresh_label(), done = out.fresh_label();

  out.emit_unless(predicate, "bra", {done});
  Operand shift;
  if (width < word_width) {
    Operand byte = out.make(Scalar::I32, "and.b32", {resize_integer(out, pointer, Scalar::I32), 3});
    shift = out.make(Scalar::I32, "shl.b32", {byte, 3});
    pointer = out.make(Scalar::Ptr, "and.b64", {pointer, -4});
  }
  Operand word = out.make(word_type, typed("ld.volatile.global", 'b', word_width), {out.address(pointer)});

  out.place(retry);
  Operand old =
      shift ? resize_integer(out, out.make(word_type, "shr.u32", {word, shift}), ir::integer_of_width(width)) : word;
  out.move(result, old);
  Operand wanted = combined(out, atomic, result).as_integer();
  if (shift) wanted = out.make(word_type, "bfi.b32", {resize_integer(out, wanted, word_type), word, shift, width});
  Operand found = out.make(word_type, typed(concat("atom", atomic_qualifiers(atomic.op), ".cas"), 'b', word_width),
                           {out.address(pointer), word, wanted});
  Operand lost_race = compare(out, ir::Compare::Ne, found, word);
  out.move(word, found);
  out.emit_if(lost_race, "bra", {retry});
  out.place(done);
  return result;
}

bool is_wide_float_extreme(const Instruction& atomic) {
  auto combine = atomic.op.get<Combine>(Attr::Combine);
  return atomic.op.code == Opcode::Atomic && (combine == Combine::FMin || combine == Combine::FMax) &&
         atomic.in[2].width() >= 32;
}

/// A positive float compares with others as its bits do as a signed integer, and a negative one the other way round as
/// an unsigned one. Only NaNs take the loop: an operand, or one in memory whose bits won.
Operand float_extreme_atomic(Writer& out, const Instruction& atomic) {
  using enum ir::Compare;
  bool is_max = atomic.op.get<Combine>(Attr::Combine) == Combine::FMax;
  Operand value = out.in_register(atomic.in[2]), bits = value.as_integer();
  auto logic = [&](Opcode code, Operand a, Operand b) { return integer_arithmetic(out, code, Operands{a, b}); };
  auto test = [&](const char* how) { return out.make(Scalar::I1, typed(how, 'f', value.width()), {value, value}); };
  Operand old = out.copy(Operand::constant(value.type, 0));
  Operand is_number = logic(Opcode::And, atomic.in[1], test("setp.num"));
  std::string address = out.address(atomic.in[0]), mnemonic = "atom" + atomic_qualifiers(atomic.op);
  for (auto [sign, combine] :
       {std::pair(Ge, is_max ? Combine::SMax : Combine::SMin), std::pair(Lt, is_max ? Combine::UMin : Combine::UMax)})
    out.emit_if(logic(Opcode::And, is_number, compare(out, sign, bits, Operand::constant(bits.type, 0))),
                mnemonic + integer_combination(combine, value.width()), {old, address, bits});
  Operand infinity = Operand::floating(value.type, is_max ? HUGE_VAL : -HUGE_VAL).as_integer();
  Operand meets_nan = logic(Opcode::Or, test("setp.nan"), compare(out, is_max ? Gt : UGt, old.as_integer(), infinity));
  return emulated_atomic(out, atomic, logic(Opcode::And, atomic.in[1], meets_nan), old);
}

}  // namespace

std::string integer_combination(Combine combine, int width) {
  switch (combine) {
    case Combine::Add: return typed(".add", 'u', width);
    case Combine::And: return typed(".and", 'b', width);
    case Combine::Or: return typed(".or", 'b', width);
    case Combine::Xor: return typed(".xor", 'b', width);
    case Combine::SMin: return typed(".min", 's', width);
    case Combine::SMax: return typed(".max", 's', width);
    case Combine::UMin: return typed(".min", 'u', width);
    case Combine::UMax: return typed(".max", 'u', width);
    case Combine::Exchange: return typed(".exch", 'b', width);
    default: return "";
  }
}

Operands load_global(Writer& out, const Instruction& load) {
  Operand predicate = load.in[1];
  Operands results = load.fresh_results(out);
  // Even without fills: ptxas would keep a register that may stay unwritten alive from the kernel's start.
  if (!predicate.is(1))
    for (size_t i = 0; i < results.size(); ++i)
      out.move(results[i], load.in.size() > 2 ? load.in[2 + i] : Operand::constant(results[i].type, 0));

  std::string mnemonic = "ld.volatile.global";
  if (!load.op.get<bool>(Attr::Volatile)) {
    std::string_view hint = cache_hint(load.op, true);
    bool non_coherent = load.op.get<bool>(Attr::NonCoherent) && hint != ".cv";
    mnemonic = concat("ld.global", non_coherent ? ".nc" : "", hint);
  }
  emit_access(out, load, mnemonic, results, access_values(out, results),
              out.address(load.in[0], load.op.get(Attr::Offset)));
  return results;
}

void store_global(Writer& out, const Instruction& instruction) {
  store(out, instruction, concat("st.global", cache_hint(instruction.op, false)), Attr::Offset);
}

Operands load_shared(Writer& out, const Instruction& load) {
  Operands results = load.fresh_results(out);
  out.emit("ld.shared" + access_shape(results),
           {access_values(out, results), out.address(load.in[0], load.op.get(Attr::SharedOffset))});
  return results;
}

void store_shared(Writer& out, const Instruction& instruction) {
  if (!instruction.op.get(Attr::Remote)) return store(out, instruction, "st.shared", Attr::SharedOffset);
  // A plain store would need an arrival that releases to the cluster, which waits for a round trip to the L2 cache.
  const Operands& in = instruction.in;
  out.emit_if(in[1], "st.async.weak.shared::cluster.mbarrier::complete_tx::bytes.b32",
              {out.address(in[0], instruction.op.get(Attr::SharedOffset)), out.in_register(in[2]), out.address(in[3])});
}

Operands atomic(Writer& out, const Instruction& atomic, bool must_read) {
  std::string operation = native_atomic(out, atomic.op, atomic.in[2]);
  if (is_wide_float_extreme(atomic)) return {float_extreme_atomic(out, atomic)};
  if (operation.empty())
    return {emulated_atomic(out, atomic, atomic.in[1], out.copy(Operand::constant(atomic.in[2].type, 0)))};

  Operand predicate = atomic.in[1], value = out.in_register(atomic.in[2]);
  std::string address = out.address(atomic.in[0]), suffix = atomic_qualifiers(atomic.op) + operation;
  bool is_swap = atomic.op.code == Opcode::CompareExchange;
  bool only_writes = !must_read && acquires_nothing(atomic.op);
  if (only_writes && !is_swap && atomic.op.get<Combine>(Attr::Combine) != Combine::Exchange) {
    out.emit_if(predicate, "red" + suffix, {address, value});
    return {};
  }

  Operand old = predicate.is(1) ? out.fresh(value.type) : out.copy(Operand::constant(value.type, 0));
  if (is_swap)
    out.emit_if(predicate, "atom" + suffix, {old, address, atomic.in[3].as_integer(), value});
  else
    out.emit_if(predicate, "atom" + suffix, {old, address, value});
  return {old};
}

void fence(Writer& out, const ir::Op& op) {
  out.emit(op.get(Attr::Ordering) ? concat("fence.acq_rel", scope_of(op)) : "fence.sc.sys");
}

Operands add_global(Writer& out, const Instruction& add, bool must_read) {
  Operand predicate = add.in[1];
  Operands values;
  for (Operand value : add.in.from(2)) values.push_back(out.in_register(value));
  Scalar type = values[0].type;
  std::string address = out.address(add.in[0], add.op.get(Attr::Offset));
  std::string suffix = concat(atomic_qualifiers(add.op), type == Scalar::F32 ? ".add" : ".add.noftz", ".v",
                              values.size(), '.', float_name(type));
  if (!must_read && acquires_nothing(add.op)) {
    out.emit_if(predicate, "red" + suffix, {address, out.vector(values)});
    return {};
  }
  Operands old = add.fresh_results(out);
  if (!predicate.is(1))
    for (Operand result : old) out.move(result, Operand::constant(type, 0));
  out.emit_if(predicate, "atom" + suffix, {out.vector(old), address, out.vector(values)});
  return old;
}

}  // namespace tegula::nvidia
