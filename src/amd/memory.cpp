// Loads, stores and atomics. No load needs a branch, which would make its wave wait for it before the next.

#include <llvm-c/Core.h>

#include <algorithm>

#include "amd/kernel.h"
#include "support/error.h"

namespace tegula::amd {
namespace {

using ir::Cache;
using ir::Ordering;

constexpr int widest_access_bytes = 16;
/// Offsets below this go into the instruction.
constexpr int immediate_limit = 4096;

/// The type in which so many values travel: an integer of up to 32 bits, or a vector of words.
LLVMTypeRef carrier(Kernel& kernel, std::span<const ir::Value> values) {
  int bits = static_cast<int>(values.size()) * bit_width(kernel.scalar(values[0]));
  return kernel.out.type(llvm::int_lane(std::min(bits, 32)), std::max(bits / 32, 1));
}

Reg carried(Kernel& kernel, std::span<const Reg> values) {
  Reg bits = kernel.gather(values);
  return bits.bitcast(llvm::int_lane(std::min(bits.lanes() * bits.lane().bits, 32)));
}

bool bypasses_caches(const Op& op) {
  auto cache = op.get<Cache>(Attr::Cache);
  return op.get(Attr::Volatile) || cache == Cache::FetchAgain || cache == Cache::WriteThrough;
}

bool skips_first_level(const Op& op) { return op.get<Cache>(Attr::Cache) == Cache::GlobalLevel && !op.results.empty(); }

bool is_read_once(const Op& op) { return op.get<Cache>(Attr::Cache) == Cache::Streaming || skips_first_level(op); }

void qualify(Kernel& kernel, const Op& op, LLVMValueRef access, Reg value) {
  LLVMSetAlignment(access, value.lanes() * value.lane().bits / 8);
  LLVMSetVolatile(access, bypasses_caches(op));
  if (is_read_once(op)) kernel.attach(access, "nontemporal", LLVMValueAsMetadata(kernel.word(1).ref));
  if (op.code == Opcode::LoadShared || op.code == Opcode::StoreShared) separate_from_copies(kernel, access);
}

Regs load(Kernel& kernel, const Op& op, Reg address) {
  // An address that all lanes share would be read through the scalar cache, whatever the policy.
  if (skips_first_level(op)) address = address.advanced(kernel.opaque(kernel.word(0)).to(i64, false));
  Reg loaded = kernel.wrap(LLVMBuildLoad2(kernel.out.builder(), carrier(kernel, op.results), address.ref, ""));
  qualify(kernel, op, loaded.ref, loaded);
  return kernel.scatter(loaded, op.results);
}

void store(Kernel& kernel, const Op& op, Reg address, const Regs& in) {
  kernel.out.when(in[1], [&] {
    Reg value = carried(kernel, in.from(2));
    qualify(kernel, op, LLVMBuildStore(kernel.out.builder(), value.ref, address.ref), value);
  });
}

/// What a lane that is masked off reads instead.
Reg zeros(Kernel& kernel) {
  constexpr const char* name = "tegula.zeros";
  if (LLVMValueRef known = LLVMGetNamedGlobal(kernel.out.module(), name)) return kernel.wrap(known);
  LLVMTypeRef type = LLVMArrayType2(kernel.out.type(llvm::int_lane(8)), immediate_limit + widest_access_bytes);
  LLVMValueRef global =
      LLVMAddGlobalInAddressSpace(kernel.out.module(), type, name, static_cast<unsigned>(Space::Global));
  LLVMSetInitializer(global, LLVMConstNull(type));
  LLVMSetExternallyInitialized(global, true);
  LLVMSetAlignment(global, widest_access_bytes);
  return kernel.wrap(global);
}

Regs load_global(Kernel& kernel, const Op& op, const Regs& in) {
  int64_t offset = op.get(Attr::Offset);
  if (in[1].constant() == -1) return load(kernel, op, in[0].advanced(kernel.out.index(offset)));
  // Only so much of the offset keeps the zeros aligned.
  int64_t late = offset & (immediate_limit - widest_access_bytes);
  Reg address = select(in[1], in[0].advanced(kernel.out.index(offset - late)), zeros(kernel));
  Regs loaded = load(kernel, op, address.advanced(kernel.out.index(late)));
  for (size_t i = 0; i + 2 < in.size(); ++i)
    if (constant_bits(kernel.source, op.operands[i + 2]) != 0) loaded[i] = select(in[1], loaded[i], in[i + 2]);
  return loaded;
}

/// The bits by which a buffer access tells the caches what to do.
int cache_policy(Family family, const Op& op) {
  if (family == Family::Rdna4) {
    constexpr int read_once = 1, for_the_device = 16, for_the_system = 24;
    return bypasses_caches(op) ? for_the_system
           : is_read_once(op)  ? read_once | (skips_first_level(op) ? for_the_device : 0)
                               : 0;
  }
  constexpr int coherent = 1, read_once = 2, beyond_the_die = 16;
  bool has_dies = family == Family::Cdna3 || family == Family::Cdna4;
  return bypasses_caches(op) ? coherent | (has_dies ? beyond_the_die : 0)
         : is_read_once(op)  ? read_once | (!has_dies && skips_first_level(op) ? coherent : 0)
                             : 0;
}

/// The operands that loads and stores have in common. An offset past the buffer's end masks a lane off.
Regs buffer_operands(Kernel& kernel, const Op& op, std::span<const Reg> in) {
  constexpr int words_of_floats = 7 << 12 | 4 << 15;  // A format, which these instructions ignore unless it is none.
  constexpr int checked_in_bytes = 1 << 24 | 3 << 28;
  int flags = words_of_floats | (is_radeon(kernel.family) ? checked_in_bytes : 0);
  Reg base = llvm::intrinsic("llvm.amdgcn.readfirstlane", {in[0]});
  Reg buffer = kernel.intrinsic("make.buffer.rsrc",
                                {base, kernel.out.constant(i16, 0), kernel.out.index(INT32_MAX), kernel.word(flags)},
                                {kernel.pointer_type(Space::Buffer), kernel.pointer_type(Space::Global)});
  // LLVM would move a constant term of the offset into the instruction, though the rest may be negative and out of
  // range.
  Reg offset = select(in[2], in[1], kernel.word(INT32_MIN));
  if (offset == in[1] || op.get(Attr::Offset) != 0) offset = kernel.opaque(offset);
  return {buffer, offset + op.get(Attr::Offset), kernel.word(0), kernel.word(cache_policy(kernel.family, op))};
}

void copy_buffer(Kernel& kernel, const Op& op, Reg destination, const Regs& in) {
  Regs from = buffer_operands(kernel, op, in.from(1));
  // The instruction's own offset would move the destination too.
  Reg copy = kernel.intrinsic("raw.ptr.buffer.load.lds", {from[0], destination, kernel.word(op.get(Attr::Bytes)),
                                                          from[1], from[2], kernel.word(0), from[3]});
  separate_from_copies(kernel, copy.ref, true);
}

unsigned scope_named(Kernel& kernel, std::string_view name) {
  return LLVMGetSyncScopeID(kernel.context(), name.data(), name.size());
}

LLVMAtomicOrdering llvm_ordering(Ordering ordering) {
  constexpr LLVMAtomicOrdering orderings[] = {LLVMAtomicOrderingMonotonic, LLVMAtomicOrderingAcquire,
                                              LLVMAtomicOrderingRelease, LLVMAtomicOrderingAcquireRelease};
  return orderings[static_cast<int>(ordering)];
}

/// A scalar or a pair of floats, from its bits.
Reg as_floats(Kernel& kernel, Reg bits, Scalar type) {
  return type == Scalar::BF16 ? kernel.as_bfloats(bits) : bits.bitcast(llvm::float_lane(bit_width(type)));
}

/// A relaxed atomic on bits. LLVM makes a loop of those that the chip lacks.
Reg update(Kernel& kernel, const Op& op, unsigned scope, Reg address, Reg bits, Reg expected) {
  constexpr LLVMAtomicRMWBinOp combiners[] = {LLVMAtomicRMWBinOpAdd,  LLVMAtomicRMWBinOpFAdd, LLVMAtomicRMWBinOpAnd,
                                              LLVMAtomicRMWBinOpOr,   LLVMAtomicRMWBinOpXor,  LLVMAtomicRMWBinOpMin,
                                              LLVMAtomicRMWBinOpMax,  LLVMAtomicRMWBinOpUMin, LLVMAtomicRMWBinOpUMax,
                                              LLVMAtomicRMWBinOpFMin, LLVMAtomicRMWBinOpFMax, LLVMAtomicRMWBinOpXchg};
  LLVMBuilderRef builder = kernel.out.builder();
  constexpr LLVMAtomicOrdering relaxed = LLVMAtomicOrderingMonotonic;
  if (expected) {
    LLVMValueRef pair =
        LLVMBuildAtomicCmpXchgSyncScope(builder, address.ref, expected.ref, bits.ref, relaxed, relaxed, scope);
    return kernel.wrap(LLVMBuildExtractValue(builder, pair, 0, ""));
  }
  auto how = op.code == Opcode::AddGlobal ? ir::Combine::FAdd : op.get<ir::Combine>(Attr::Combine);
  bool on_floats = how == ir::Combine::FAdd || how == ir::Combine::FMin || how == ir::Combine::FMax;
  Reg value = on_floats ? as_floats(kernel, bits, kernel.scalar(op.result())) : bits;
  LLVMValueRef old =
      LLVMBuildAtomicRMWSyncScope(builder, combiners[static_cast<int>(how)], address.ref, value.ref, relaxed, scope);
  // The instructions do not reach across PCIe, and gfx90a's sum of f32 flushes subnormals, as NVIDIA's does.
  if (op.get<ir::Scope>(Attr::Scope) != ir::Scope::System) kernel.attach(old, "amdgpu.no.fine.grained.memory");
  kernel.attach(old, "amdgpu.ignore.denormal.mode");
  return kernel.wrap(LLVMBuildBitCast(builder, old, LLVMTypeOf(bits.ref), ""));
}

std::string_view scope_of(const Op& op) {
  constexpr std::string_view scopes[] = {"agent", "workgroup", ""};
  return scopes[op.get(Attr::Scope)];
}

Regs atomic(Kernel& kernel, const Op& op, const Regs& in) {
  std::string_view scope = scope_of(op);
  auto ordering = op.get<Ordering>(Attr::Ordering);
  Scalar type = kernel.scalar(op.result());
  size_t step = op.code == Opcode::AddGlobal && bit_width(type) == 16 ? 2 : 1;
  auto run = [&] {
    Regs old;
    if (ordering == Ordering::Release || ordering == Ordering::AcqRel) fence(kernel, Ordering::Release, scope);
    for (size_t i = 0; i < op.results.size(); i += step) {
      Reg address = in[0].advanced(kernel.out.index(op.get(Attr::Offset) + static_cast<int64_t>(i) * byte_width(type)));
      Reg expected = op.code == Opcode::CompareExchange ? kernel.to_bits(in[3]) : Reg();
      Reg bits =
          update(kernel, op, scope_named(kernel, scope), address, kernel.gather(in.from(2 + i).first(step)), expected);
      old.append(kernel.scatter(bits, op.results.from(i).first(step)));
    }
    if (ordering == Ordering::Acquire || ordering == Ordering::AcqRel) fence(kernel, Ordering::Acquire, scope);
    return old;
  };
  Reg zero = kernel.from_bits(kernel.out.constant(llvm::int_lane(bit_width(type)), 0), type);
  return kernel.out.branch(in[1], run, [&] { return Regs(op.results.size(), zero); });
}

}  // namespace

LLVMValueRef fence(Kernel& kernel, Ordering ordering, std::string_view scope) {
  return LLVMBuildFenceSyncScope(kernel.out.builder(), llvm_ordering(ordering), scope_named(kernel, scope), "");
}

Regs translate_memory(Kernel& kernel, const Op& op, const Regs& in) {
  auto shared = [&] {
    return kernel.to_pointer(in[0], Space::Shared).advanced(kernel.word(op.get(Attr::SharedOffset)));
  };
  switch (op.code) {
    case Opcode::LoadGlobal: return load_global(kernel, op, in);
    case Opcode::StoreGlobal: store(kernel, op, in[0].advanced(kernel.out.index(op.get(Attr::Offset))), in); return {};
    case Opcode::LoadBuffer:
      return kernel.scatter(
          kernel.intrinsic("raw.ptr.buffer.load", buffer_operands(kernel, op, in), {carrier(kernel, op.results)}),
          op.results);
    case Opcode::StoreBuffer: {
      Regs operands = buffer_operands(kernel, op, in);
      operands.insert_at(0, carried(kernel, in.from(3)));
      kernel.intrinsic("raw.ptr.buffer.store", operands, {LLVMTypeOf(operands[0].ref)});
      return {};
    }
    case Opcode::CopyBuffer: copy_buffer(kernel, op, shared(), in); return {};
    case Opcode::LoadTurned: {
      Reg column = kernel.intrinsic("ds.read.tr16.b64", {shared()}, {kernel.out.type(i16, 4)});
      separate_from_copies(kernel, column.ref);
      return kernel.scatter(column, op.results);
    }
    case Opcode::LoadShared: return load(kernel, op, shared());
    case Opcode::StoreShared: store(kernel, op, shared(), in); return {};
    case Opcode::AddShared:
      kernel.out.when(in[1], [&] {
        LLVMBuildAtomicRMWSyncScope(kernel.out.builder(), LLVMAtomicRMWBinOpAdd, shared().ref, in[2].ref,
                                    LLVMAtomicOrderingMonotonic, scope_named(kernel, "workgroup"));
      });
      return {};
    case Opcode::Fence:
      op.get(Attr::Ordering) ? fence(kernel, op.get<Ordering>(Attr::Ordering), scope_of(op))
                             : fence(kernel, Ordering::AcqRel, "");
      return {};
    case Opcode::Atomic:
    case Opcode::CompareExchange:
    case Opcode::AddGlobal: return atomic(kernel, op, in);
    default: fail(ErrorKind::Internal, "AMD's chips have no ", info(op.code).text);
  }
}

}  // namespace tegula::amd
