// Accesses to global memory, each as wide as the layout and the facts allow.

#include <algorithm>
#include <bit>
#include <set>
#include <utility>

#include "analysis/effects.h"
#include "gpu/layout/coalescing.h"
#include "gpu/lower/lowering.h"
#include "gpu/memory/scratch.h"
#include "ir/search.h"
#include "support/bits.h"

namespace tegula::gpu::lower {
namespace {

using namespace ir;

/// One instruction's share of a tile.
struct Piece {
  SmallVector<int, 16> registers;
  Value address;
  int64_t offset = 0;
  /// Of each element. Where they differ, the true ones come first.
  Values masks;
  NearAddress near;  ///< The address again, if a buffer access may use it.

  Value is_whole() const { return masks.back(); }
  bool may_be_cut() const { return masks[0] != masks.back(); }
};

constexpr int64_t largest_immediate = 1 << 22;

/// A thread has so many predicate registers to spare.
constexpr int most_kept_masks = 6;

/// The axis along which a tile of integers counts up without wrapping, if it is constant along the others; else -1.
int counting_axis(const Lowering& lowering, Value index) {
  const Type& type = lowering.source.type(index);
  const analysis::ValueFacts& known = lowering.facts.surely_of(index);
  int found = -1;
  for (int axis = 0; axis < type.rank(); ++axis) {
    const analysis::AxisFacts& along = known.axes[axis];
    if (along.run < type.shape[axis]) return -1;
    if (along.step == 0) continue;
    bool may_wrap =
        along.divisibility < along.run && known.range.least == Interval::of_width(bit_width(type.element)).least;
    if (along.step != 1 || may_wrap || found >= 0) return -1;
    found = axis;
  }
  return found;
}

/// A register of a mask once more, with `first + c < n` as `c < n - first`, which the assembler does not recognise. If
/// it had to keep many predicates from a load until a store, it would save room by making the loads one at a time.
Value mask_anew(Lowering& lowering, Value mask, int number, int depth = 4) {
  Builder& builder = lowering.builder;
  Value old = lowering.registers(mask)[number];
  const Op* op = lowering.source.definition(mask);
  if (!op || depth == 0 || constant_bits(lowering.target, old)) return old;
  if (op->code == Opcode::Broadcast)
    return mask_anew(lowering, op->operands[0], lowering.operand_register(*op, number), depth - 1);
  if (op->code == Opcode::And) {
    Value left = mask_anew(lowering, op->operands[0], number, depth - 1);
    return lowering.both(left, mask_anew(lowering, op->operands[1], number, depth - 1));
  }
  bool is_bound = op->code == Opcode::ICmp && op->get<Compare>(Attr::Compare) == Compare::Lt &&
                  lowering.source.definition(op->operands[1], Opcode::Splat);
  int axis = is_bound ? counting_axis(lowering, op->operands[0]) : -1;
  if (axis < 0 || bit_width(lowering.source.type(op->operands[0]).element) < 32) return old;
  const Shape& shape = lowering.source.type(mask).shape;
  uint32_t along = apply_bases(lowering.layout(mask).registers, number) & axis_mask(shape, axis);
  Value first = lowering.scalar(op->operands[0]);
  Value room = builder.sub(builder.apply(Opcode::SMax, {lowering.scalar(op->operands[1]), first}), first);
  return builder.compare(Compare::UGt, room, builder.integer(builder.type(room), along / axis_stride(shape, axis)));
}

std::vector<Piece> cut_into_pieces(Lowering& lowering, const Op& op) {
  Value pointer = op.operands[0];
  const Shape& shape = lowering.source.type(pointer).shape;
  Layout layout = lowering.layout(pointer);
  SmallVector<int, 8> vector_bits;
  if (!shape.empty()) {
    Coalescing wanted = coalescing_of(lowering.source, lowering.facts, op);
    for (int count = 1; count < std::min(wanted.vector, adjacent_elements(layout, shape, wanted.axis)); count *= 2)
      vector_bits.push_back(find_basis(layout.registers, count * axis_stride(shape, wanted.axis)));
  }

  // Registers whose addresses are a known distance apart share one address, and those whose masks agree one mask.
  SmallVector<int64_t, 8> distances(layout.registers.size(), 0);
  int by_distance = 0;
  for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
    const analysis::AxisFacts& along = lowering.facts.surely_of(pointer).axes[axis];
    for (int64_t step = 1; step < shape[axis]; step *= 2) {
      int bit = find_basis(layout.registers, step * axis_stride(shape, axis));
      if (bit < 0) continue;
      if (step >= along.run || !along.step || *along.step < 0 || *along.step > largest_immediate / step) continue;
      distances[bit] = step * *along.step;
      by_distance |= 1 << bit;
    }
  }

  std::vector<Piece> pieces;
  Value mask = op.operands[1];
  int same_mask = lowering.equal_registers(mask, lowering.facts.surely_of(mask)) |
                  (lowering.equal_registers(mask, lowering.facts.of(mask)) & mask_of(vector_bits));
  bool renews_masks = op.code == Opcode::Store && register_count(layout) >>
                                                      std::popcount<unsigned>(same_mask | mask_of(vector_bits)) >
                                                      most_kept_masks;
  for (int first = 0; first < register_count(layout); ++first) {
    if (first & mask_of(vector_bits)) continue;
    Piece piece{spanned(first, vector_bits), lowering.registers(pointer)[first & ~by_distance]};
    for (int number : piece.registers)
      piece.masks.push_back(renews_masks ? mask_anew(lowering, mask, number & ~same_mask)
                                         : lowering.registers(mask)[number & ~same_mask]);
    for (size_t bit = 0; bit < distances.size(); ++bit) piece.offset += first >> bit & 1 ? distances[bit] : 0;
    // LLVM takes a buffer's load out of a loop that polls.
    bool polls = op.get(Attr::Volatile) || op.get<ir::Cache>(Attr::Cache) == ir::Cache::FetchAgain;
    if (lowering.machine.has_buffer_accesses && !polls)
      piece.near = near_address(lowering, pointer, first & ~by_distance);
    pieces.push_back(piece);
  }
  return pieces;
}

Attributes access_attributes(const Op& op, const Piece& piece) {
  return Attributes(op.attributes).set({Attr::SharedOffset, 0}).set({Attr::Offset, piece.offset});
}

Values load_buffer(Lowering& lowering, const Op& op, const Piece& piece, Value predicate, const Values& fills) {
  Builder& builder = lowering.builder;
  Values words = builder.create({.code = Opcode::LoadBuffer,
                                 .operands = {piece.near.base, piece.near.offset, predicate},
                                 .attributes = access_attributes(op, piece)},
                                builder.types_of(fills));
  for (size_t i = 0; i < words.size(); ++i)
    if (constant_bits(lowering.target, fills[i]) != 0) words[i] = builder.select(predicate, words[i], fills[i]);
  return words;
}

Values load(Lowering& lowering, const Op& op, const Piece& piece, Value predicate, const Registers& fills) {
  if (constant_bits(lowering.target, predicate) == 0) return pick(fills, piece.registers);
  Scalar element = lowering.source.type(op.operands[2]).element;
  if (piece.near.base)
    return lowering.unpack(load_buffer(lowering, op, piece, predicate, lowering.pack(pick(fills, piece.registers))),
                           element);
  Op lowered{
      .code = Opcode::LoadGlobal, .operands = {piece.address, predicate}, .attributes = access_attributes(op, piece)};
  if (constant_bits(lowering.target, predicate) != 1)
    lowered.operands.append(lowering.pack(pick(fills, piece.registers)));
  return lowering.unpack(lowering.builder.create(lowered, lowering.word_types(element, piece.registers.size())),
                         element);
}

void store(Lowering& lowering, const Op& op, const Piece& piece, Value predicate) {
  if (constant_bits(lowering.target, predicate) == 0) return;
  auto [base, offset] = piece.near;
  Values operands = base ? Values{base, offset, predicate} : Values{piece.address, predicate};
  operands.append(lowering.pack(pick(lowering.registers(op.operands[2]), piece.registers)));
  lowering.builder.emit(base ? Opcode::StoreBuffer : Opcode::StoreGlobal, operands, access_attributes(op, piece));
}

Values atomic(Lowering& lowering, const Op& op, const Piece& piece, Value predicate, Ordering ordering) {
  Builder& builder = lowering.builder;
  Scalar element = lowering.source.type(op.result()).element;
  if (piece.registers.size() > 1 && lowering.machine.has_vector_atomics) {
    Op add{.code = Opcode::AddGlobal,
           .operands = {piece.address, predicate},
           .attributes = access_attributes(op, piece).set({Attr::Combine, 0}).set({Attr::Ordering, ordering})};
    add.operands.append(pick(lowering.registers(op.operands[2]), piece.registers));
    return builder.create(add, std::vector<Type>(piece.registers.size(), element));
  }
  Values old;
  for (int r : piece.registers) {
    int64_t offset = piece.offset + std::ssize(old) * byte_width(element);
    Values operands{builder.add_ptr(piece.address, builder.i64(offset), 1), predicate};
    for (Value operand : op.operands.from(2)) operands.push_back(lowering.registers(operand)[r]);
    old.push_back(builder.apply(
        op.code, operands, Attributes(op.attributes).set({Attr::SharedOffset, 0}).set({Attr::Ordering, ordering})));
  }
  return old;
}

/// The default ordering has nothing to acquire for where no access comes after it.
Ordering needed_ordering(const Function& function, const Op& op) {
  bool is_past = false, is_followed = outermost_loop(function, op) != nullptr;
  function.walk([&](const Op& other) {
    is_followed |= is_past && other.code != Opcode::Yield && other.regions.empty() && !has_trait(other.code, Pure);
    is_past |= &other == &op;
  });
  auto asked = op.get<Ordering>(Attr::Ordering);
  // Later kernels may rely on what it acquires from the host or another device. And a lock that is taken without
  // acquiring works only because its last release on this multiprocessor has emptied the cache.
  bool is_needed = is_followed || op.get<Scope>(Attr::Scope) == Scope::System || analysis::communicates(function);
  return asked == Ordering::AcqRel && !is_needed ? Ordering::Release : asked;
}

/// An atomic that orders memory waits for all before it. A tile's have no order among themselves, so a thread that has
/// several makes them relaxed, between one pair of fences.
void update(Lowering& lowering, const Op& op, const std::vector<Piece>& pieces, Value is_owner, Registers& old) {
  Builder& builder = lowering.builder;
  Ordering ordering = needed_ordering(lowering.source, op);
  bool shares_fences = pieces.size() > 1 || (pieces[0].registers.size() > 1 && !lowering.machine.has_vector_atomics);
  auto fence_if = [&](Ordering half) {
    if (!shares_fences || (ordering != half && ordering != Ordering::AcqRel)) return;
    Value has_any = builder.boolean(false);
    for (const Piece& piece : pieces) has_any = builder.apply(Opcode::Or, {has_any, piece.is_whole()});
    builder.when(lowering.both(has_any, is_owner), [&] {
      builder.emit(Opcode::Fence, {}, {{Attr::Ordering, half}, {Attr::Scope, op.get(Attr::Scope)}});
    });
  };
  fence_if(Ordering::Release);
  for (const Piece& piece : pieces) {
    Value predicate = lowering.both(piece.is_whole(), is_owner);
    Values elements = atomic(lowering, op, piece, predicate, shares_fences ? Ordering::Relaxed : ordering);
    for (size_t i = 0; i < elements.size(); ++i) old[piece.registers[i]] = elements[i];
  }
  fence_if(Ordering::Acquire);
}

/// False only if each piece is whole or empty. It ignores what a piece's masks have in common, such as their row's
/// test, so that all rows share one answer.
Value may_cut_any(Builder& builder, const std::vector<Piece>& pieces) {
  std::set<std::pair<Value, Value>> ends;
  for (const Piece& piece : pieces) {
    Value first = piece.masks[0];
    Value last = piece.masks.back();
    for (bool is_stripped = true; is_stripped && first != last;) {
      const Op* of_first = builder.function().definition(first, Opcode::And);
      const Op* of_last = builder.function().definition(last, Opcode::And);
      is_stripped = false;
      for (int pair = 0; pair < 4 && of_first && of_last && !is_stripped; ++pair) {
        is_stripped = of_first->operands[pair % 2] == of_last->operands[pair / 2];
        if (is_stripped) first = of_first->operands[1 - pair % 2], last = of_last->operands[1 - pair / 2];
      }
    }
    if (first != last) ends.emplace(first, last);
  }
  Value any = builder.boolean(false);
  for (auto [first, last] : ends) any = builder.apply(Opcode::Or, {any, builder.apply(Opcode::Xor, {first, last})});
  return any;
}

/// Moves the elements of the pieces that the mask cuts, one by one. Few threads have any, so a branch skips it all.
void finish_cut_pieces(Lowering& lowering, const Op& op, const std::vector<Piece>& pieces, Value is_owner,
                       Registers& loaded) {
  Builder& builder = lowering.builder;
  bool is_load = op.code != Opcode::Store;
  Scalar element = lowering.source.type(op.operands[2]).element;
  auto is_left = [&](const Piece& piece, size_t i) {
    return lowering.both(piece.masks[i], builder.logical_not(piece.is_whole()));
  };
  SmallVector<int, 16> numbers;
  for (const Piece& piece : pieces)
    if (piece.may_be_cut()) numbers.append(piece.registers);
  if (numbers.empty()) return;
  Value any = may_cut_any(builder, pieces);

  auto words_of = [&](const Registers& tile) {
    Values words;
    for (const Piece& piece : pieces)
      if (is_load && piece.may_be_cut()) words.append(lowering.pack(pick(tile, piece.registers)));
    return words;
  };
  auto one_by_one = [&] {
    Registers tile = loaded;
    for (const Piece& piece : pieces) {
      for (size_t i = 0; piece.may_be_cut() && i + 1 < piece.registers.size(); ++i) {
        Piece single{{piece.registers[i]},
                     piece.address,
                     piece.offset + static_cast<int64_t>(i) * byte_width(element),
                     {},
                     piece.near};
        if (is_load) tile[piece.registers[i]] = load(lowering, op, single, is_left(piece, i), loaded)[0];
        if (!is_load) store(lowering, op, single, is_left(piece, i));
      }
    }
    return words_of(tile);
  };
  Values words = builder.branch(lowering.both(any, is_owner), one_by_one, [&] { return words_of(loaded); });
  Values elements = lowering.unpack(words, element);
  for (size_t i = 0; i < elements.size(); ++i) loaded[numbers[i]] = elements[i];
}

/// How many of a piece's bytes its masks let through.
Value valid_bytes(Builder& builder, const Piece& piece, int element_bytes) {
  Value bytes = builder.i32(0);
  for (size_t i = 0; i < piece.masks.size(); ++i)
    if (i + 1 == piece.masks.size() || piece.masks[i] != piece.masks[i + 1])
      bytes = builder.select(piece.masks[i], builder.i32(static_cast<int64_t>(i + 1) * element_bytes), bytes);
  return bytes;
}

/// Waits for the data, so it is only for a copy that turns out to suit no instruction.
void copy_through_registers(Lowering& lowering, const Op& op) {
  const Type& shared = lowering.source.type(op.operands[2]);
  Layout layout = lowering.layout(op.operands[0]);
  Registers tile(register_count(layout), lowering.builder.constant(shared.element, 0));
  std::vector<Piece> pieces = cut_into_pieces(lowering, op);
  for (const Piece& piece : pieces)
    for (size_t i = 0; Value element : load(lowering, op, piece, piece.is_whole(), tile))
      tile[piece.registers[i++]] = element;
  finish_cut_pieces(lowering, op, pieces, lowering.builder.boolean(true), tile);
  lowering.store_tile(tile, layout, lowering.scalar(op.operands[2]), lowering.source.layout_of(shared).registers);
}

void copy_tile(Lowering& lowering, const Op& op) {
  if (lowering.machine.has_buffer_copies)
    return lower_buffer_copies(lowering, op) ? void() : copy_through_registers(lowering, op);
  Builder& builder = lowering.builder;
  const Type& shared = lowering.source.type(op.operands[2]);
  Layout layout = lowering.layout(op.operands[0]);
  auto bytes_of = [&](uint32_t index) {
    return apply_bases(lowering.source.layout_of(shared).registers, index) * stored_bytes(shared);
  };
  Layout::Bases threads = thread_bases(layout);
  for (uint32_t& basis : threads) basis = bytes_of(basis);
  SharedWindow window = lowering.window(lowering.scalar(op.operands[2]), threads);
  builder.when(lowering.is_first_copy(copy_bits(layout)), [&] {
    std::vector<Piece> pieces = cut_into_pieces(lowering, op);
    auto copy_all = [&](bool in_part) {
      for (const Piece& piece : pieces) {
        SharedAddress to = lowering.at(window, bytes_of(apply_bases(layout.registers, piece.registers[0])));
        int64_t bytes = static_cast<int64_t>(piece.registers.size()) * stored_bytes(shared);
        Value valid = in_part ? valid_bytes(builder, piece, stored_bytes(shared))
                              : builder.select(piece.is_whole(), builder.i32(bytes), builder.i32(0));
        builder.emit(Opcode::CopyAsync, {to.address, piece.address, valid},
                     {{Attr::Bytes, bytes}, {Attr::Offset, piece.offset}, {Attr::SharedOffset, to.offset}});
      }
      return Values();
    };
    // A copy of all or nothing takes far fewer instructions.
    builder.branch(may_cut_any(builder, pieces), [&] { return copy_all(true); }, [&] { return copy_all(false); });
  });
  finish_tile_copy(lowering, op);
}

bool may_repeat(const Op& op) { return op.code == Opcode::Load && !op.get(Attr::Volatile); }

void load_or_store(Lowering& lowering, const Op& op, const std::vector<Piece>& pieces, Value is_owner,
                   Registers& loaded) {
  int equal = may_repeat(op) ? lowering.equal_registers(op.result(), lowering.facts.surely_of(op.result())) : 0;
  for (const Piece& piece : pieces) {
    if (piece.registers[0] & equal) {
      for (int number : piece.registers) loaded[number] = loaded[number & ~equal];
      continue;
    }
    Value predicate = lowering.both(piece.is_whole(), is_owner);
    if (op.code == Opcode::Store) {
      store(lowering, op, piece, predicate);
      continue;
    }
    Values elements = load(lowering, op, piece, predicate, lowering.registers(op.operands[2]));
    for (size_t i = 0; i < elements.size(); ++i) loaded[piece.registers[i]] = elements[i];
  }
  finish_cut_pieces(lowering, op, pieces, is_owner, loaded);
}

}  // namespace

void lower_global_op(Lowering& lowering, const Op& op) {
  if (op.code == Opcode::CopyTile) return copy_tile(lowering, op);
  Layout layout = lowering.layout(op.operands[0]);
  Value is_owner = lowering.is_first_copy(may_repeat(op) ? 0 : copy_bits(layout));
  Registers results(register_count(layout));
  std::vector<Piece> pieces = cut_into_pieces(lowering, op);
  (op.code == Opcode::Load || op.code == Opcode::Store ? load_or_store : update)(lowering, op, pieces, is_owner,
                                                                                 results);
  if (op.code == Opcode::Store) return;

  if (scratch_bytes(lowering.source, op, lowering.uses, lowering.team) != 0) {
    const Type& type = lowering.source.type(op.result());
    lowering.store_tile(results, layout, lowering.scratch(op), plain_offsets(type));
    lowering.synchronize();
    lowering.load_tile(results, type.element, layout, lowering.scratch(op), plain_offsets(type));
  }
  lowering.define(op.result(), std::move(results));
}

}  // namespace tegula::gpu::lower
