#include "cpu/dots/decoder.h"

#include <algorithm>
#include <numeric>

#include "cpu/cursor.h"
#include "cpu/nibbles.h"
#include "cpu/transpose.h"
#include "llvm/arithmetic.h"
#include "llvm/conversions.h"
#include "llvm/vector_memory.h"
#include "support/bits.h"

namespace tegula::cpu {
namespace {

using ir::Op;
using ir::Opcode;
using ir::Value;

constexpr Lane word_lane = int_lane(32);
/// Four sums in flight keep up with decoding, and a panel's words stay in the first cache.
constexpr int most_vectors = 4;
/// These bound the code of a step.
constexpr int most_cost = 24, deepest_step = 16;
/// Elements that are adjacent neither way are fetched one by one, which is cheap enough if each serves so many.
constexpr int least_repeat = 8;

Reg joined(Reg first, Reg second) { return shuffle(first, second, 2 * first.lanes(), std::identity()); }

Reg unpacked(Reg packed, int index) {
  if (packed.lanes() == 1) return packed;
  return lshr(packed.bitcast(word_lane), int64_t{index} * packed.lane().bits).to(packed.lane());
}

Lattice lattice_of(const Buffer& buffer) {
  Emitter& emitter = *buffer.base.emitter;
  auto step = [&](int axis) { return emitter.index(buffer.strides[axis] * buffer.element_bytes()); };
  return {buffer.base, {step(0), step(1)}, {1, 1}, emitter.boolean(true)};
}

}  // namespace

Decoder::Decoder(Frame& frame, const Op& dot, const Blocking& blocking)
    : frame_(frame),
      emitter_(frame.emitter),
      blocking_(blocking),
      operand_(dot.operands[1]),
      is_possible_(frame.shape(operand_).size() == 2 && blocking.lane.bits == 32 &&
                   blocking.lanes == emitter_.target().lanes && blocking.columns % blocking.lanes == 0),
      panel_vectors_(static_cast<int>(std::gcd(blocking.columns / blocking.lanes, most_vectors))) {
  if (is_possible_) survey(operand_, 0);
  is_possible_ = is_possible_ && !sources_.empty() && frame.shape(operand_)[0] % step_depth_ == 0;
  for (Source& source : sources_) {
    if (!is_possible_ || source.row_bytes == 0) continue;
    ir::Shape panel{static_cast<int32_t>(source.row_bytes / 4), panel_vectors_ * blocking.lanes};
    source.words = frame.arena.allocate(word_lane, panel, frame.position);
  }
  if (is_possible_ && blocking.lane.kind == Lane::Integer && blocking.group > 1) survey_along_k(dot.block);
}

/// A step must be one word of the only source, and all else that varies along K the same in every step.
void Decoder::survey_along_k(ir::BlockId block) {
  int64_t steps = frame_.shape(operand_)[0] / step_depth_;
  if (steps % blocking_.lanes != 0 || sources_.size() != 1 || sources_[0].row_bytes != steps * 4) return;
  // What this builds is dead code.
  Reg unknown = emitter_.load(frame_.arena.start(), int_lane(64));
  open_columns(unknown, frame_.arena.start(), unknown);
  open_step(unknown);
  bool is_invariant = sources_[0].load != nullptr;
  for (const auto& [key, facts] : nodes_) {
    if (facts.source >= 0) continue;
    const Op& op = *frame_.recipe(key.first);
    if (op.code != Opcode::Broadcast && op.code != Opcode::Splat) continue;
    for (int k = 0; k < step_depth_; ++k) {
      if (elements({key.first, key.second, k, 0}, 1).constant()) continue;
      if (facts.varies_along_k) return;
      is_invariant = is_invariant && frame_.function.block_of(op.operands[0]) != block;
    }
  }
  runs_along_k_ = true;
  is_same_in_all_iterations_ = is_invariant;
}

Decoder::Node Decoder::survey(Value tile, int k_axis) {
  if (auto known = nodes_.find({tile, k_axis}); known != nodes_.end()) return known->second;
  if (!is_possible_) return {};
  const Op* op = frame_.recipe(tile);
  return nodes_[{tile, k_axis}] =
             op ? survey_op(*op, k_axis) : add_source(tile, k_axis, nullptr, lattice_of(frame_.buffer(tile)));
}

Decoder::Node Decoder::survey_op(const Op& op, int k_axis) {
  Value tile = op.result();
  switch (op.code) {
    case Opcode::Splat: return {};
    case Opcode::Hint: return survey(op.operands[0], k_axis);
    case Opcode::Transpose: return survey(op.operands[0], 1 - k_axis);
    case Opcode::Load: return add_source(tile, k_axis, &op, measure_lattice(frame_, op));
    case Opcode::Broadcast: {
      Place along_k(2, {emitter_.index(0)});
      along_k[k_axis].step = 1;
      return {.varies_along_k = std::ranges::any_of(frame_.source_place(op, along_k), &Coordinate::step)};
    }
    case Opcode::Reshape:
      if (const Buffer& flat = frame_.buffer(op.operands[0]))
        return add_source(tile, k_axis, nullptr, lattice_of(Buffer::dense(flat.base, flat.lane, frame_.shape(tile))));
      break;
    default: break;
  }
  is_possible_ = is_possible_ && has_trait(op.code, ir::Elementwise) && op.code != Opcode::Call && ++cost_ <= most_cost;
  Node found;
  for (Value operand : op.operands) {
    Node part = survey(operand, k_axis);
    found.varies_along_k |= part.varies_along_k;
    found.is_cut_from_words |= part.is_cut_from_words && frame_.lane(tile).bits >= 8 && holds_integers(tile);
    if (info(op.code).rule == ir::TypeRule::SameInteger || op.code == Opcode::Bitcast)
      found.packing = std::max(found.packing, part.packing);
  }
  return found;
}

Decoder::Node Decoder::add_source(Value tile, int k_axis, const Op* load, std::optional<Lattice> lattice) {
  int bits = frame_.lane(tile).bits;
  if (!lattice || bits < 8 || bits > 32) return is_possible_ = false, Node();
  if (k_axis == 1) {
    std::swap(lattice->steps[0], lattice->steps[1]);
    std::swap(lattice->repeats[0], lattice->repeats[1]);
  }
  Source source{tile, k_axis, load, *lattice};
  auto [k_repeat, n_repeat] = lattice->repeats;
  int64_t depth = frame_.shape(tile)[k_axis], in_word = 32 / bits * k_repeat;
  Node found{.varies_along_k = lattice->steps[0].constant() != 0, .source = static_cast<int>(sources_.size())};
  if (blocking_.lane.kind == Lane::Integer && blocking_.group > 1 && sources_.empty()) {
    found.is_cut_from_words = bits == 32 && holds_integers(tile);
    if (found.varies_along_k && in_word >= 4 && in_word <= deepest_step &&
        (bits == 32 || (bits == 8 && lattice->steps[0].constant() == 1)))
      spread_ = static_cast<int>(in_word / 4);
    step_depth_ = std::max(step_depth_, 4 * spread_);
  }
  auto is_adjacent = [&](int axis) { return lattice->steps[axis].constant() == bits / 8; };
  if (is_adjacent(1) || n_repeat >= blocking_.lanes) {
    if (found.varies_along_k && k_repeat <= least_repeat)
      step_depth_ = std::max(step_depth_, static_cast<int>(k_repeat));
  } else if (is_adjacent(0) && n_repeat == 1 && in_word <= deepest_step && depth % (in_word * smallest_square) == 0) {
    source.row_bytes = depth / in_word * 4;
    step_depth_ = std::max(step_depth_, static_cast<int>(in_word));
    if (k_repeat == spread_) found.packing = 32 / bits;
  } else if (k_repeat < least_repeat) {
    is_possible_ = false;
  }
  sources_.push_back(source);
  return found;
}

Reg Decoder::holds() const {
  Reg all = emitter_.boolean(true);
  for (const Source& source : sources_) all = all & source.lattice.holds;
  return all;
}

/// Four words, or two pairs of them, span `4 * spread_` elements.
int Decoder::start_of_word(int index) const {
  int element = index * blocking_.group, span = 4 * spread_;
  return element / span * span + element % span / 4 + element % 4 * spread_;
}

void Decoder::open_panel(Reg column, int64_t parts, const std::function<void(Reg)>& meanwhile) {
  column_ = column;
  const Source* largest = &*std::ranges::max_element(sources_, {}, &Source::row_bytes);
  int64_t rounds = panel_vectors_ * largest->row_bytes / 4 / side_of(*largest);
  for (const Source& source : sources_) {
    if (!source.words) continue;
    transpose(source, [&](Reg round) {
      if (&source != largest) return;
      int64_t apart = ceil_div(rounds, parts), together = parts / rounds;
      if (apart > 1) return emitter_.when(equal(urem(round, apart), 0), [&] { meanwhile(udiv(round, apart)); });
      for (int64_t i = 0; i < together; ++i) meanwhile(round * together + i);
    });
  }
}

int Decoder::side_of(const Source& source) const {
  return static_cast<int>(std::gcd(source.row_bytes / 4, blocking_.lanes));
}

/// The rows may all share a set of the cache, so each load takes as much of a line as it can.
void Decoder::transpose(const Source& source, const std::function<void(Reg)>& in_each_round) const {
  Reg pitch = source.lattice.steps[1];
  int side = side_of(source);
  int64_t squares_in_row = source.row_bytes / 4 / side;
  emitter_.count(panel_vectors_ * squares_in_row, 1, [&](Reg round) {
    in_each_round(round);
    Reg column = udiv(round, squares_in_row) * blocking_.lanes, word = urem(round, squares_in_row) * side;
    Reg address = source.lattice.base.advanced((column_ + column) * pitch + word * 4);
    Regs pieces;
    for (int row = 0; row < blocking_.lanes; ++row) {
      pieces.push_back(emitter_.load(address, word_lane, side));
      // LLVM would keep each row's offset, in more registers than there are.
      address = address.advanced(pitch).opaque();
    }
    for (int row = 0; row < side; ++row)
      for (int apart = side; apart < blocking_.lanes; apart *= 2)
        for (int i = row; i < blocking_.lanes; i += 2 * apart) pieces[i] = joined(pieces[i], pieces[i + apart]);
    Regs columns = transposed_squares(Regs(std::span<const Reg>(pieces.data(), side)));
    for (int i = 0; i < side; ++i) source.words.write({{word + i}, {column, 1}}, columns[i]);
  });
}

void Decoder::open_vectors(Reg first, int count) {
  first_vector_ = first;
  known_.clear();
  // What this computes and no step uses is dead code.
  open_step(emitter_.index(0));
  for (int vector = 0; vector < count; ++vector) word(0, vector);
}

void Decoder::open_columns(Reg first, Reg base, Reg pitch) {
  base_ = base;
  pitch_ = pitch;
  column_ = first;
  first_vector_ = {};
  known_.clear();
}

void Decoder::open_step(Reg step) {
  step_ = step;
  std::erase_if(known_, [&](const auto& entry) { return std::get<2>(entry.first) >= 0; });
}

Reg Decoder::word(int index, int vector) {
  int group = blocking_.group, lanes = blocking_.lanes;
  Part part{operand_, 0, start_of_word(index), vector};
  auto convert = [&](Reg value) { return blocking_.to_factor(value, 1); };
  if (group == 1) return (is_float(blocking_.formats[1]) ? elements(part, 0) : convert(elements(part, 1))).splat(lanes);
  if (blocking_.lane.kind == Lane::Float && node(part).packing != group && cost_ > 0) {
    if (Reg pair = looked_up_pair(part)) return pair;
    Reg first = lshr(elements(part, 0).bitcast(word_lane), 16);
    return (first | elements(part.at(part.k + 1), 0).bitcast(word_lane)).splat(lanes);
  }
  if (node(part).packing == group || (node(part).packing == 1 && !node(part).is_cut_from_words))
    return convert(elements(part, group)).splat(lanes * group).bitcast(word_lane);
  if (group == 4) return convert(low_bytes(part)).bitcast(word_lane);
  // Two of each four bytes become 16-bit integers.
  int first = part.k / spread_ % 4;
  Reg bytes = low_bytes(part.at(part.k - first * spread_));
  Reg high =
      shuffle(bytes, bytes, 4 * lanes, [&](int i) { return i / 4 * 4 + first + i % 4 / 2; }).bitcast(int_lane(16));
  return (blocking_.is_unsigned[1] ? lshr(high, 8) : high >> 8).bitcast(word_lane);
}

Reg Decoder::nibbles(const Part& part) { return elements(part, 1).to(word_lane, false).splat(blocking_.lanes); }

/// A word of two bfloat16; absent unless they have a `NibbleTable`.
Reg Decoder::looked_up_pair(const Part& part) {
  const Op* op = frame_.recipe(part.tile);
  if (op && op->code == Opcode::Transpose)
    return looked_up_pair({op->operands[0], 1 - part.k_axis, part.k, part.vector});
  std::optional<NibbleTable> table = tabulate(frame_, part.tile);
  if (!table) return {};
  Reg low = nibbles(part.of(table->index)) & 0xFFFF, high = nibbles(part.of(table->index).at(part.k + 1)) << 16;
  return look_up(table->entries, (low | high).bitcast(int_lane(16))).bitcast(word_lane);
}

Reg Decoder::pack(const Part& part, int packing) {
  Regs rows;
  for (int i = 0; i < packing; ++i) rows.push_back(elements(part.at(part.k + i * spread_), 1));
  if (rows[0].lanes() == 1 && std::ranges::count(rows, rows[0]) == packing) return rows[0];
  int lanes = blocking_.lanes;
  for (Reg& row : rows) row = row.splat(lanes);
  Reg first = packing == 4 ? joined(rows[0], rows[1]) : rows[0],
      second = packing == 4 ? joined(rows[2], rows[3]) : rows[1];
  return shuffle(first, second, packing * lanes, [&](int i) { return i % packing * lanes + i / packing; });
}

/// The low bytes of four integers along K. Where those are fields of one word, a single shift brings all into place.
Reg Decoder::low_bytes(const Part& part) {
  using enum Opcode;
  int count = 4 * blocking_.lanes;
  auto element = [&](Value tile, int i) { return elements(part.of(tile).at(part.k + i * spread_), 1); };
  const Op* op = frame_.recipe(part.tile);
  if (!node(part).is_cut_from_words) {
    if (frame_.lane(part.tile).bits == 8) return elements(part, 4).splat(count);
  } else if (op && op->code == Transpose) {
    return low_bytes({op->operands[0], 1 - part.k_axis, part.k, part.vector});
  } else if (op && (op->code == Trunc || op->code == SExt || op->code == ZExt)) {
    return low_bytes(part.of(op->operands[0]));
  } else if (op && (op->code == Add || op->code == Sub || op->code == And || op->code == Or || op->code == Xor)) {
    Reg lhs = low_bytes(part.of(op->operands[0]));
    return apply_elementwise(frame_.function, *op, {lhs, low_bytes(part.of(op->operands[1]))});
  } else if (op && (op->code == AShr || op->code == LShr) && frame_.lane(part.tile).bits == 32) {
    std::optional<int64_t> shift = element(op->operands[1], 0).constant();
    bool are_fields = shift >= 0 && shift < 8;
    for (int i = 1; i < 4 && are_fields; ++i)
      are_fields = element(op->operands[0], i) == element(op->operands[0], 0) &&
                   element(op->operands[1], i).constant() == *shift + int64_t{8} * i;
    if (are_fields) return element(part.tile, 0).splat(blocking_.lanes).bitcast(int_lane(8));
  }
  Reg words = emitter_.constant(word_lane, 0);
  for (int i = 0; i < 4; ++i) words = words | (element(part.tile, i).to(word_lane) & 0xFF) << (int64_t{8} * i);
  return words.splat(blocking_.lanes).bitcast(int_lane(8));
}

Reg Decoder::elements(Part part, int packing) {
  const Node& facts = node(part);
  if (!facts.varies_along_k) part.k = 0;
  if (facts.source >= 0 && facts.packing == 1 && packing == 1)
    part.k -= static_cast<int>(part.k % sources_[facts.source].lattice.repeats[0]);
  std::tuple key(part.tile, part.k_axis, facts.varies_along_k ? part.k : -1, part.vector, packing);
  if (auto known = known_.find(key); known != known_.end()) return known->second;
  Reg found;
  if (packing == 0) {
    found = compute_wide(part);
  } else if (packing == facts.packing) {
    found = compute(part);
  } else if (packing == 1) {
    int index = part.k / spread_ % facts.packing;
    found = unpacked(elements(part.at(part.k - index * spread_), facts.packing), index);
  } else {
    found = pack(part, packing);
  }
  return known_[key] = found;
}

Reg Decoder::compute(const Part& part) {
  const Node& facts = node(part);
  const Op* op = frame_.recipe(part.tile);
  if (op && op->code == Opcode::Hint) return elements(part.of(op->operands[0]), facts.packing);
  if (op && op->code == Opcode::Transpose)
    return elements({op->operands[0], 1 - part.k_axis, part.k, part.vector}, facts.packing);
  if (facts.source >= 0) return read(sources_[facts.source], part, facts.packing);
  if (!has_trait(op->code, ir::Elementwise)) {
    Place place(2, first_vector_ ? Coordinate{column_ + column_in_panel(part), 1} : Coordinate{column_ + part.vector});
    place[part.k_axis] = {step_ * step_depth_ + part.k};
    return Cursor(frame_, frame_.shape(part.tile), place, blocking_.lanes).evaluate(*op, place);
  }
  if (frame_.lane(part.tile) == float_lane(32) && tabulate(frame_, part.tile)) return elements(part, 0);
  Regs operands;
  for (Value operand : op->operands) operands.push_back(elements(part.of(operand), facts.packing));
  return apply_elementwise(frame_.function, *op, operands);
}

/// Whether an integer is so small that every float of 16 bits holds it.
bool Decoder::is_exact(const Op& conversion) const {
  Value integer = conversion.operands[0];
  return frame_.lane(integer).bits <= 8 ||
         frame_.facts(integer).range.within(conversion.code == Opcode::SToF ? -256 : 0, 256);
}

/// Floats of 16 bits are computed as f32 in any case, so this spares their ways there and back where those are exact.
Reg Decoder::compute_wide(const Part& part) {
  using enum Opcode;
  ir::Scalar format = frame_.function.type(part.tile).element;
  const Op* op = frame_.recipe(part.tile);
  if (op && op->code == Transpose) return elements({op->operands[0], 1 - part.k_axis, part.k, part.vector}, 0);
  if (std::optional<NibbleTable> table = tabulate(frame_, part.tile))
    return look_up(widen(table->entries, format), nibbles(part.of(table->index)));
  if (op && bit_width(format) == 16) {
    auto operand = [&](int index, int packing) { return elements(part.of(op->operands[index]), packing); };
    if ((op->code == SToF || op->code == UToF) && is_exact(*op))
      return operand(0, 1).to(float_lane(32), op->code == SToF);
    if ((op->code == FAdd || op->code == FSub || op->code == FMul) && op->attributes.empty()) {
      Reg lhs = operand(0, 0);
      Binary how = op->code == FAdd ? Binary::Add : op->code == FSub ? Binary::Sub : Binary::Mul;
      return round_result(binary(how, lhs, operand(1, 0)), format);
    }
  }
  return widen(elements(part, 1), format);
}

Reg Decoder::read(const Source& source, const Part& part, int packing) const {
  if (!source.words) return read_in_place(source, part);
  Lane lane = frame_.lane(source.tile);
  auto repeat = static_cast<int>(source.lattice.repeats[0]);
  int in_word = 32 / lane.bits * repeat;
  Reg packed = first_vector_ ? source.words.read(
                                   {{step_ * (step_depth_ / in_word) + part.k / in_word}, {column_in_panel(part), 1}},
                                   blocking_.lanes)
                             : emitter_.load(base_.advanced((column_ + part.vector) * pitch_).advanced(step_ * 4),
                                             word_lane, blocking_.lanes);
  packed = packed.bitcast(lane);
  return packing * lane.bits == 32 ? packed : unpacked(packed, part.k % in_word / repeat);
}

Reg Decoder::read_in_place(const Source& source, const Part& part) const {
  const auto& [base, steps, repeats, holds] = source.lattice;
  Lane lane = frame_.lane(source.tile);
  Reg row = udiv(step_ * step_depth_, repeats[0]) + part.k / repeats[0];
  Reg address = base.advanced(udiv(column_ + column_in_panel(part), repeats[1]) * steps[1]).advanced(row * steps[0]);
  auto count = static_cast<int>(std::max<int64_t>(blocking_.lanes / repeats[1], 1));
  if (count == 1) return emitter_.load(address, lane);
  return repeated(load_strided(address, steps[1], lane, count), blocking_.lanes / count);
}

}  // namespace tegula::cpu
