#pragma once

#include <functional>
#include <map>
#include <set>
#include <span>
#include <tuple>
#include <vector>

#include "analysis/facts.h"
#include "gpu/memory/shared_layout.h"
#include "ir/builder.h"

namespace tegula::gpu::lower {

using ir::Attr;
using ir::Op;
using ir::Opcode;
using ir::Scalar;
using ir::Type;
using ir::Value;
using ir::Values;

/// What stands for a value in one thread: a scalar per register. A tile in memory is its address, and a ring nothing.
using Registers = std::vector<Value>;

/// Shared addresses of the form `base + (moving ^ constant)`, where only the constant varies between accesses.
struct SharedWindow {
  Value base;
  Value moving;
  uint32_t moving_bits = 0;  ///< Those that may be set.
  uint32_t fixed = 0;        ///< A part of the constant that all accesses share.
};
struct SharedAddress {
  Value address;
  int64_t offset = 0;
};

/// `offset` bytes, an i32, from a pointer that all threads share.
struct NearAddress {
  Value base;
  Value offset;
};

/// The state of one lowering, and the steps that the families of ops have in common.
class Lowering {
 public:
  Lowering(const ir::Function& source, const Target& machine, Team team, size_t tensor_maps, int max_registers);
  ir::Function run();

  const Registers& registers(Value value) const { return registers_[value.index]; }
  Value scalar(Value value) const { return registers(value)[0]; }
  void define(Value value, Registers registers) { registers_[value.index] = std::move(registers); }
  Layout layout(Value value) const;
  /// The bits of a register's number that the facts say make no difference to a value.
  int equal_registers(Value value, const analysis::ValueFacts& known) const;
  /// Which of its operand's registers an op that moves no data takes for one of its result's.
  int operand_register(const Op& op, int number) const;
  /// Lowers a block in place, given all its arguments' registers in a row; returns those that it yields likewise.
  Values lower_block(ir::BlockId block, std::span<const Value> arguments);
  /// Lowers an element-wise op, a constant or a splat ahead of its turn, with no branch of its own.
  void lower_early(const Op& op);
  Value tensor_map(int64_t id) const;
  /// How many registers a thread starts with, at most.
  int register_limit() const;

  // threads.cpp
  Value thread_id() { return builder.apply(Opcode::ThreadId, {}); }
  /// The XOR of the bases that the bits of a run-time number select.
  Value apply_bases(const Layout::Bases& bases, Value number);
  /// Whether these bits of the thread's number are all zero.
  Value is_first_copy(uint32_t bits);
  Value both(Value a, Value b) { return builder.apply(Opcode::And, {a, b}); }
  /// True in one lane of each warp.
  Value elect() { return builder.create(Opcode::Elect, {}, Scalar::I1); }
  /// A barrier for the kernel's own warps.
  void synchronize();
  /// For the first so many warps of the block. It orders their accesses to tensor memory too.
  void synchronize(int barrier, int warps);
  void in_warp(int warp, const auto& build) {
    builder.when(builder.compare(ir::Compare::Eq, uniform_warp, builder.i32(warp)), build, {{Attr::Uniform, true}});
  }
  /// Of a value of any width.
  Value shuffle(Value value, ir::Shuffle how, Value lane);
  /// Elements as the words of one memory access, and back.
  Values pack(std::span<const Value> elements);
  Values unpack(std::span<const Value> words, Scalar element);
  std::vector<Type> word_types(Scalar element, size_t count) const;
  Value as_i32(Value word) { return builder.cast(Opcode::Bitcast, word, Scalar::I32); }

  // ring.cpp
  Value full_barrier(const Op& ring, Value slot);
  Value empty_barrier(const Op& ring, Value slot);
  /// True in one of the producer's threads.
  Value elect_producer(const Op& ring);
  /// The same, for a producer that is a whole warp group.
  Value elect_lead_producer();

  // columns.cpp
  void fence_columns(ir::Ordering ordering);

  // shared.cpp
  Value shared_address(int64_t offset);
  Value scratch(const Op& op) { return shared_address(op.get(Attr::SharedOffset)); }
  /// `thread_bytes` is what each bit of the thread's number contributes.
  SharedWindow window(Value base, const Layout::Bases& thread_bytes);
  SharedAddress at(const SharedWindow& window, uint32_t bytes);
  void store_elements(SharedAddress address, Value predicate, std::span<const Value> elements);
  Values load_elements(SharedAddress address, Scalar element, size_t count);
  /// Move the registers whose numbers, in the bits of `fixed_mask`, equal `fixed`.
  void store_tile(const Registers& tile, const Layout& layout, Value base, const Offsets& offsets, int fixed_mask = 0,
                  int fixed = 0);
  void load_tile(Registers& tile, Scalar element, const Layout& layout, Value base, const Offsets& offsets,
                 int fixed_mask = 0, int fixed = 0);

  const ir::Function& source;
  const Target& machine;
  const Team team;
  const analysis::Facts facts;
  const std::vector<uint32_t> uses;
  ir::Function target;
  ir::Builder builder{target};
  /// The warp's number, in a form that the assembler knows to be the same in all lanes.
  Value uniform_warp;
  /// From the latest `pair_with`.
  Value paired_block;
  /// The shared offset of the kernel's `Mailbox`.
  int64_t mailbox = 0;
  /// Whether the producer's second warp draws the tickets.
  bool has_dealer = false;
  /// A `draw_ticket` ends where its result is first used.
  const Op* unfinished_draw = nullptr;
  /// The ids of the tensor maps that the producer remakes, in the order that their copies lie in its room.
  std::vector<int64_t> remade_maps;
  bool in_producer = false;
  bool in_issuer = false;
  /// The address of the block's tensor memory.
  Value claimed_columns;
  /// How many dots in tensor memory the computing warps have started so far.
  Value dots_started;
  /// The ops that were lowered together with an earlier one, until their own turn comes.
  std::set<const Op*> lowered_early;
  /// What a block has fetched of a value from the lane that differs in some bits.
  std::map<std::tuple<ir::BlockId, Value, int>, Value> partners;

  /// What the kernel holds, as far as it makes other ops do more.
  bool has_roles = false;
  bool has_async_dots = false;
  bool has_box_loads = false;
  bool has_box_stores = false;

 private:
  void lower(const Op& op);
  void lower_control(const Op& op);
  void lower_per_register(const Op& op);
  Value decide(const Op& comparison);
  void lower_shape(const Op& op);
  bool is_carried_packed(Value value) const;
  Values flatten(std::span<const Value> values);
  std::vector<Type> flat_types(std::span<const Value> values) const;
  void define_all(std::span<const Value> values, std::span<const Value> flat);

  std::vector<Registers> registers_;
  /// Of the positions that an `iota` puts in one register, over all threads.
  std::map<Value, ir::Interval> positions_;
  int max_registers_;
};

/// The register numbers that `bits` span from `first`, the first bit counting fastest.
SmallVector<int, 16> spanned(int first, std::span<const int> bits);
int mask_of(std::span<const int> bits);
Values pick(const Registers& registers, std::span<const int> numbers);
/// A register of a tile of pointers; without a base unless its sums are `near`. `read` gives the registers of the
/// offsets, if they are not to be the thread's own.
NearAddress near_address(Lowering& lowering, Value pointer, int number,
                         const std::function<Value(Value tile, int number)>& read = nullptr);
/// Row-major, without a swizzle.
Offsets plain_offsets(const Type& tile);

/// Calls `visit` with every number that has no bits outside `mask`, 0 first.
template <typename Visit>
void for_subsets(uint32_t mask, const Visit& visit) {
  uint32_t subset = 0;
  do {
    visit(subset);
    subset = (subset - mask) & mask;
  } while (subset != 0);
}

// One function per family of ops, each in the file of its name.
void lower_shared_op(Lowering& lowering, const Op& op);
void lower_global_op(Lowering& lowering, const Op& op);
void lower_reduction(Lowering& lowering, const Op& op);
void lower_scan(Lowering& lowering, const Op& op);
void lower_dot(Lowering& lowering, const Op& op);
/// The steps around dots in tensor memory, in columns.cpp. `issue` emits instructions for the lane that it is given.
void claim_columns(Lowering& lowering);
void return_columns(Lowering& lowering);
void start_column_dot(Lowering& lowering, const std::function<void(Value lane)>& issue);
void wait_for_column_dots(Lowering& lowering, int64_t still_running);
void lower_column_op(Lowering& lowering, const Op& op);
void lower_step_of_sums(Lowering& lowering, const Op& op, const Op& ring);
/// For the issuer: frees a slot once the dots so far have read it.
void release_after_dots(Lowering& lowering, Value barrier);
void lower_ring_op(Lowering& lowering, const Op& op);
/// False, with no copy started, unless buffer copies can make a `copy_tile`.
bool lower_buffer_copies(Lowering& lowering, const Op& copy);
/// What a ring needs after a `copy_tile`.
void finish_tile_copy(Lowering& lowering, const Op& copy);
/// The steps of a `draw_ticket`, in tickets.cpp.
void set_up_mailbox(Lowering& lowering, const Op& draw, bool has_dealer);
void run_dealer(Lowering& lowering, const Op& draw);
void start_draw(Lowering& lowering, const Op& draw);
void finish_draw(Lowering& lowering);
void lower_box_op(Lowering& lowering, const Op& op);
void lower_foreign_op(Lowering& lowering, const Op& op);
/// False, with nothing built, unless one side of the `select` takes many ops.
bool lower_costly_selects(Lowering& lowering, const Op& select);
/// False, with nothing built, unless the op converts a tile of small integers to 16-bit floats.
bool lower_small_integers(Lowering& lowering, const Op& op);
/// False, with nothing built, unless the reduction only takes one element of each pair.
bool lower_side_of_pairs(Lowering& lowering, const Op& reduce);
/// False, with nothing built, unless a division or a comparison of 64 bits can do with 32.
bool lower_wide_integers(Lowering& lowering, const Op& op);

}  // namespace tegula::gpu::lower
