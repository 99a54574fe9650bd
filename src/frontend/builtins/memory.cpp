// Loads, stores and atomics.

#include "frontend/builtins/blocks.h"

namespace tegula::frontend {
namespace {

using ir::Cache;

ir::Eviction eviction(Call& call) {
  return static_cast<ir::Eviction>(call["eviction_policy"].choice({"", "evict_first", "evict_last", "evict_normal"}) %
                                   3);
}

/// The pointers and the mask of a load or store, through a block pointer or not.
std::pair<Tensor, std::optional<Tensor>> addresses(Call& call) {
  if (const Compound* block = compound_of(call["pointer"].value, Compound::Kind::BlockPointer)) {
    if (call["mask"]) reject("a block pointer takes boundary_check, not a mask");
    return block_addresses(call, *block);
  }
  if (call["boundary_check"] && !call["boundary_check"].items().empty())
    reject("boundary_check is for block pointers; use a mask");
  return {call["pointer"].tensor(), call["mask"].optional_tensor()};
}

Value load(Call& call) {
  constexpr Cache caches[] = {Cache::Default, Cache::AllLevels, Cache::GlobalLevel, Cache::FetchAgain,
                              Cache::Streaming};
  AccessOptions options{caches[call["cache_modifier"].choice({"", ".ca", ".cg", ".cv", ".cs"})], eviction(call),
                        call["volatile"].flag()};
  auto [pointer, mask] = addresses(call);
  std::optional<Tensor> other = call["other"].optional_tensor();
  if (int padding = call["padding_option"].choice({"", "zero", "nan"})) {
    if (call["pointer"].value.tensor()) reject("padding_option is for block pointers; use 'other'");
    other = padding_value(call.builder, pointer.dtype.pointee(), padding == 2);
  }
  return call.builder.load(pointer, mask, other, options);
}

Value store(Call& call) {
  constexpr Cache caches[] = {Cache::Default, Cache::WriteBack, Cache::GlobalLevel, Cache::Streaming,
                              Cache::WriteThrough};
  AccessOptions options{caches[call["cache_modifier"].choice({"", ".wb", ".cg", ".cs", ".wt"})], eviction(call)};
  auto [pointer, mask] = addresses(call);
  call.builder.store(pointer, call["value"].tensor(), mask, options);
  return {};
}

ir::Scope scope(Call& call) { return static_cast<ir::Scope>(call["scope"].choice({"gpu", "cta", "sys"})); }

AtomicOptions atomic_options(Call& call) {
  using enum ir::Ordering;
  constexpr ir::Ordering orderings[] = {AcqRel, Relaxed, Acquire, Release};
  return {orderings[call["sem"].choice({"acq_rel", "relaxed", "acquire", "release"})], scope(call)};
}

Value atomic_load(Call& call) {
  bool relaxed = call["sem"].choice({"acquire", "relaxed"}) == 1;
  return call.builder.atomic_load(call["pointer"].tensor(), call["mask"].optional_tensor(),
                                  {relaxed ? ir::Ordering::Relaxed : ir::Ordering::Acquire, scope(call)});
}

Value atomic_store(Call& call) {
  bool relaxed = call["sem"].choice({"release", "relaxed"}) == 1;
  call.builder.atomic(AtomicKind::Exchange, call["pointer"].tensor(), call["val"].tensor(),
                      call["mask"].optional_tensor(),
                      {relaxed ? ir::Ordering::Relaxed : ir::Ordering::Release, scope(call)});
  return {};
}

template <AtomicKind kind>
Value atomic(Call& call) {
  return call.builder.atomic(kind, call["pointer"].tensor(), call["val"].tensor(), call["mask"].optional_tensor(),
                             atomic_options(call));
}

}  // namespace

void add_memory_builtins(BuiltinTable& table) {
  table.add("load",
            "pointer, mask=None, other=None, boundary_check=None, padding_option=None, cache_modifier=None, "
            "eviction_policy=None, volatile=False",
            load);
  table.add("store", "pointer, value, mask=None, boundary_check=None, cache_modifier=None, eviction_policy=None",
            store);

  constexpr std::string_view parameters = "pointer, val, mask=None, sem=None, scope=None";
  table.add("atomic_add", parameters, atomic<AtomicKind::Add>);
  table.add("atomic_and", parameters, atomic<AtomicKind::And>);
  table.add("atomic_or", parameters, atomic<AtomicKind::Or>);
  table.add("atomic_xor", parameters, atomic<AtomicKind::Xor>);
  table.add("atomic_min", parameters, atomic<AtomicKind::Min>);
  table.add("atomic_max", parameters, atomic<AtomicKind::Max>);
  table.add("atomic_xchg", parameters, atomic<AtomicKind::Exchange>);
  table.add("atomic_store", parameters, atomic_store);
  table.add("atomic_load", "pointer, mask=None, sem=None, scope=None", atomic_load);
  table.add("atomic_cas", "pointer, cmp, val, sem=None, scope=None", [](Call& call) -> Value {
    return call.builder.compare_exchange(call["pointer"].tensor(), call["cmp"].tensor(), call["val"].tensor(),
                                         atomic_options(call));
  });
  table.add("debug_barrier", "", [](Call& call) { return call.builder.ir.emit(ir::Opcode::Barrier), Value(); });
}

}  // namespace tegula::frontend
