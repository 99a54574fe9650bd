// Dots, on each kind of matrix instruction and on none.

#include <algorithm>
#include <map>
#include <utility>

#include "gpu/dots/columns.h"
#include "gpu/dots/instructions.h"
#include "gpu/dots/uses.h"
#include "gpu/lower/lowering.h"
#include "ir/search.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::gpu::lower {
namespace {

using namespace ir;

/// For each of a fragment's registers, the tile's register that it is; -1 if it lies beyond a small tile.
using Places = SmallVector<int, 16>;

Places places_of(const Fragment& fragment, const Layout& layout, const Shape& shape, uint32_t corner) {
  Places places{register_of(layout, corner)};
  for (Fragment::Step step : fragment.registers) {
    std::optional<uint32_t> index = index_of(step, shape);
    for (int place : Places(places)) places.push_back(index && place >= 0 ? place | register_of(layout, *index) : -1);
  }
  return places;
}

Values elements_at(const Registers& registers, const Places& places, Value zero) {
  Values elements;
  for (int place : places) elements.push_back(place < 0 ? zero : registers[place]);
  return elements;
}

/// Translates between the indices of a dot's result and of one of its operands.
class Operand {
 public:
  Operand(Lowering& lowering, const Op& dot, int side)
      : lowering_(lowering),
        value_(dot.operands[side]),
        type_(lowering.source.type(value_)),
        result_shape_(lowering.source.type(dot.result()).shape),
        depth_axis_(type_.rank() - 1 - side) {}

  const Type& type() const { return type_; }
  int depth() const { return type_.shape[depth_axis_]; }
  bool is_shared() const { return type_.storage == Storage::Shared; }

  /// The element at depth `k` that contributes to an element of the result.
  uint32_t index(uint32_t result_index, int k) const {
    uint32_t index = k * axis_stride(type_.shape, depth_axis_);
    for (int axis : axes_except(type_.rank(), depth_axis_))
      index += (result_index & axis_mask(result_shape_, axis)) / axis_stride(result_shape_, axis) *
               axis_stride(type_.shape, axis);
    return index;
  }
  uint32_t bytes(uint32_t result_index, int k) const {
    return apply_bases(lowering_.source.layout_of(type_).registers, index(result_index, k)) * stored_bytes(type_);
  }
  Layout::Bases bytes_of(Layout::Bases result_bases) const {
    for (uint32_t& basis : result_bases) basis = bytes(basis, 0);
    return result_bases;
  }
  /// How many elements of a shared operand one read can give a thread that works on so many depths at a time.
  uint32_t adjacent_factors(const Layout& result, int depths) const {
    Layout read;
    for (int k = 1; k < depth(); k *= 2) (k < depths ? read.registers : read.warps).push_back(index(0, k));
    for (uint32_t basis : result.registers) read.registers.push_back(index(basis, 0));
    for (uint32_t basis : thread_bases(result)) read.lanes.push_back(index(basis, 0));
    return 1U
           << plan_transfer(read, lowering_.source.layout_of(type_).registers, stored_bytes(type_), false).bits.size();
  }
  Value address() const { return lowering_.scalar(value_); }

  /// The words that a lane gives one instruction for the sums from `corner` on, and the depths from `k` on.
  Values words(const Fragment& fragment, uint32_t corner, int k) const {
    Builder& builder = lowering_.builder;
    Values words = lowering_.pack(
        elements_at(lowering_.registers(value_),
                    places_of(fragment, lowering_.source.layout_of(type_), type_.shape, index(corner, k)),
                    builder.constant(type_.element, 0)));
    uint32_t too_deep = 0;
    for (size_t bit = 0; bit < fragment.lanes.size(); ++bit) {
      auto [rows, columns] = fragment.lanes[bit];
      if ((depth_axis_ == type_.rank() - 1 ? columns : rows) >= depth()) too_deep |= 1U << bit;
    }
    // Those lanes hold copies, which must not be summed again.
    for (Value& word : words) {
      if (type_.element != Scalar::F64) word = lowering_.as_i32(word);
      word = builder.select(lowering_.is_first_copy(too_deep), word, builder.constant(builder.type(word), 0));
    }
    return words;
  }

  /// The words that a lane gives one square instruction: `count` of its elements along K, from its `first`.
  Values square_fragment(Opcode code, uint32_t result_index, int first, int count) const {
    Builder& builder = lowering_.builder;
    // The registers count along K first.
    int start = register_of(lowering_.source.layout_of(type_), index(result_index, 0)) + first;
    Values words = lowering_.pack({&lowering_.registers(value_)[start], static_cast<size_t>(count)});
    if (words.size() == 1)
      return {builder.cast(Opcode::Bitcast, words[0], integer_of_width(count * bit_width(type_.element)))};
    if (code == Opcode::Wmma) return words;
    Values pairs;
    for (size_t i = 0; i < words.size(); i += 2)
      pairs.push_back(builder.create(Opcode::Pack, {words[i], words[i + 1]}, Scalar::I64));
    return pairs;
  }

  /// Whether a shared operand runs along M or N, and not along K.
  bool is_transposed() const { return is_shared() && slabs_of(lowering_.source, type_).axis != depth_axis_; }

  /// The matrix descriptor of this warp group's part, at its first element; `bytes / 16` added to it moves on.
  Value descriptor(const Layout& result, int warps, uint64_t version = 0) const {
    Builder& builder = lowering_.builder;
    uint64_t row_bytes = slabs_of(lowering_.source, type_).row_bytes;
    uint64_t to_next_slab = is_transposed() ? depth() * row_bytes : 16;
    uint64_t to_next_eight_rows = 8 * row_bytes;
    uint64_t swizzle = row_bytes == 128 ? 1 : row_bytes == 64 ? 2 : 3;
    Layout::Bases groups = bytes_of(result.warps);
    std::fill_n(groups.begin(), log2_of(warps), 0);
    Value start = builder.add(address(), lowering_.apply_bases(groups, lowering_.uniform_warp));
    Value low = builder.apply_constant(Opcode::And, builder.apply_constant(Opcode::LShr, start, 4), 0x3FFF);
    low = builder.apply_constant(Opcode::Or, low, static_cast<int64_t>((to_next_slab >> 4 & 0x3FFF) << 16));
    Value high = builder.constant(Scalar::I32, to_next_eight_rows >> 4 | version << 14 | swizzle << 30);
    return builder.create(Opcode::Pack, {low, high}, Scalar::I64);
  }

 private:
  Lowering& lowering_;
  Value value_;
  const Type& type_;
  const Shape& result_shape_;
  int depth_axis_;
};

Attributes instruction_attributes(const Op& dot, const Operand& lhs, const Operand& rhs) {
  return {{Attr::LhsType, lhs.type().element},
          {Attr::RhsType, rhs.type().element},
          {Attr::LhsUnsigned, dot.get(Attr::LhsUnsigned)},
          {Attr::RhsUnsigned, dot.get(Attr::RhsUnsigned)},
          {Attr::LhsFormat, dot.get(Attr::LhsFormat)},
          {Attr::RhsFormat, dot.get(Attr::RhsFormat)},
          {Attr::LhsTransposed, lhs.is_transposed()},
          {Attr::RhsTransposed, rhs.is_transposed()}};
}

void scalar_dot(Lowering& lowering, const Op& op) {
  Builder& builder = lowering.builder;
  Layout layout = lowering.layout(op.result());
  Scalar sum_type = lowering.source.type(op.result()).element;
  Operand operands[] = {{lowering, op, 0}, {lowering, op, 1}};
  int depth = operands[0].depth();
  // Each round begins by waiting for shared memory. Longer ones are worth their code where the dot is the main work.
  bool is_main_work = register_count(layout) >= 16 && outermost_loop(lowering.source, op);
  int unrolled = is_main_work ? std::clamp(1024 / register_count(layout), 1, depth)
                              : std::clamp(256 / register_count(layout), 1, std::min(depth, 8));
  uint32_t vectors[] = {operands[0].adjacent_factors(layout, unrolled), operands[1].adjacent_factors(layout, unrolled)};

  auto step = [&](Value round, Values sums) {
    SharedWindow windows[2];
    for (int side : {0, 1}) {
      Layout::Bases rounds;
      for (int k = unrolled; k < depth; k *= 2) rounds.push_back(operands[side].bytes(0, k));
      windows[side] = lowering.window(operands[side].address(), operands[side].bytes_of(thread_bases(layout)));
      windows[side].moving = builder.apply(Opcode::Xor, {windows[side].moving, lowering.apply_bases(rounds, round)});
      for (uint32_t bytes : rounds) windows[side].moving_bits |= bytes;
    }
    std::map<std::pair<int, uint32_t>, Values> loaded;
    auto factor = [&](int side, uint32_t index, int k) {
      Scalar element = operands[side].type().element;
      uint32_t bytes = operands[side].bytes(index, k);
      uint32_t within = bytes % (vectors[side] * byte_width(element));
      Values& vector = loaded[{side, bytes - within}];
      if (vector.empty())
        vector = lowering.load_elements(lowering.at(windows[side], bytes - within), element, vectors[side]);
      Value value = vector[within / byte_width(element)];
      bool is_signed = !op.get(side == 0 ? Attr::LhsUnsigned : Attr::RhsUnsigned);
      return is_float(sum_type) ? builder.cast(Opcode::FCast, value, sum_type)
                                : builder.resize(value, sum_type, is_signed);
    };
    for (int k = 0; k < unrolled; ++k) {
      for (size_t r = 0; r < sums.size(); ++r) {
        uint32_t index = apply_bases(layout.registers, r);
        Value a = factor(0, index, k);
        Value b = factor(1, index, k);
        sums[r] =
            is_float(sum_type) ? builder.apply(Opcode::Fma, {a, b, sums[r]}) : builder.add(builder.mul(a, b), sums[r]);
      }
    }
    return sums;
  };
  Values sums(lowering.registers(op.operands[2]));
  sums = unrolled == depth ? step(builder.i32(0), sums) : builder.loop(builder.i32(depth / unrolled), sums, step);
  lowering.define(op.result(), {sums.begin(), sums.end()});
}

/// How many of a line's scales one instruction takes.
int scales_at_once(const MatrixInstruction& instruction) {
  return instruction.depth * (instruction.format == FactorFormat::E2M1 ? 2 : 1) / instruction.scale_block;
}

/// Up to four of one side's scales, from a block on, that a lane holds for the sums from `corner` on.
Value word_of_scales(Lowering& lowering, const Op& dot, int side, uint32_t corner, int block, int count) {
  Value scales = dot.operands[3 + side];
  const Type& type = lowering.source.type(scales);
  uint32_t columns = lowering.source.type(dot.result()).shape[1];
  uint32_t first = (side == 0 ? corner / columns : corner % columns) * type.shape[1] + block;
  Values bytes(4, lowering.builder.constant(type.element, 0));
  for (int i = 0; i < count; ++i)
    bytes[i] = lowering.registers(scales)[register_of(lowering.source.layout_of(type), first + i)];
  return lowering.pack(bytes)[0];
}

void warp_dot(Lowering& lowering, const Op& op, const MatrixInstruction& instruction) {
  Layout layout = lowering.layout(op.result());
  Operand lhs(lowering, op, 0);
  Operand rhs(lowering, op, 1);
  const Type& type = lowering.source.type(op.result());
  Registers sums = lowering.registers(op.operands[2]);
  auto places_from = [&](size_t r) {
    return places_of(instruction.sum_fragment, layout, type.shape, apply_bases(layout.registers, r));
  };
  size_t per_piece = std::ranges::count_if(places_from(0), [](int place) { return place >= 0; });
  // Sums beyond a small tile stay in their registers from one instruction to the next, like the others.
  std::vector<Values> pieces;
  for (size_t r = 0; r < sums.size(); r += per_piece)
    pieces.push_back(elements_at(sums, places_from(r), lowering.builder.constant(type.element, 0)));

  Fragment lhs_fragment = operand_fragment(instruction, op, 0);
  Fragment rhs_fragment = operand_fragment(instruction, op, 1);
  for (int k = 0; k < lhs.depth(); k += instruction.depth) {
    for (size_t r = 0; r < sums.size(); r += per_piece) {
      uint32_t corner = apply_bases(layout.registers, r);
      Values& piece = pieces[r / per_piece];
      Op mma{.code = Opcode::Mma,
             .operands = lhs.words(lhs_fragment, corner, k),
             .attributes = instruction_attributes(op, lhs, rhs)};
      mma.operands.append(rhs.words(rhs_fragment, corner, k));
      mma.operands.append(piece);
      mma.attributes.set({Attr::ScaleBlock, instruction.scale_block});
      for (int side = 0; side < 2 && instruction.scale_block != 0; ++side)
        mma.operands.push_back(word_of_scales(lowering, op, side, corner,
                                              k / instruction.depth * scales_at_once(instruction),
                                              scales_at_once(instruction)));
      piece = lowering.builder.create(mma, lowering.builder.types_of(piece));
    }
  }
  for (size_t r = 0; r < sums.size(); r += per_piece)
    for (size_t i = 0; int place : places_from(r))
      if (Value sum = pieces[r / per_piece][i++]; place >= 0) sums[place] = sum;
  lowering.define(op.result(), std::move(sums));
}

void square_dot(Lowering& lowering, const Op& op, const MatrixInstruction& instruction) {
  Builder& builder = lowering.builder;
  Layout layout = lowering.layout(op.result());
  Operand operands[] = {{lowering, op, 0}, {lowering, op, 1}};
  Registers sums = lowering.registers(op.operands[2]);
  int rows = instruction.rows, lanes = lowering.team.lanes;
  // Of factors in different formats, the one of 8 bits is the longer.
  int steps = std::max(operands[0].depth(), operands[1].depth()) / instruction.depth;
  std::vector<Type> types(rows * rows / lanes, lowering.source.type(op.result()).element);
  Attributes attributes{{Attr::LhsType, operands[1].type().element},    {Attr::RhsType, operands[0].type().element},
                        {Attr::LhsUnsigned, op.get(Attr::RhsUnsigned)}, {Attr::RhsUnsigned, op.get(Attr::LhsUnsigned)},
                        {Attr::LhsFormat, op.get(Attr::RhsFormat)},     {Attr::RhsFormat, op.get(Attr::LhsFormat)},
                        {Attr::ScaleBlock, instruction.scale_block}};
  // Each run of lanes gives the scale of one block.
  auto scale = [&](int side, uint32_t corner, int step) {
    Value run = builder.apply_constant(Opcode::And, lowering.thread_id(), lanes - rows);
    Value shift = builder.apply_constant(Opcode::LShr, run, log2_of(rows / 8));
    // A word holds the scales of two steps, where those take two each.
    int first = step * scales_at_once(instruction);
    Value word = word_of_scales(lowering, op, side, corner, first / 4 * 4, 4);
    return builder.apply(Opcode::LShr, {word, builder.apply_constant(Opcode::Add, shift, first % 4 * 8)});
  };
  for (int step = 0; step < steps; ++step) {
    for (size_t r = 0; r < sums.size(); r += types.size()) {
      uint32_t corner = apply_bases(layout.registers, r);
      Op product{.code = instruction.op, .attributes = attributes};
      for (int side : {1, 0}) {
        int count = operands[side].depth() / steps * rows * instruction.factor_copies / lanes;
        product.operands.append(operands[side].square_fragment(instruction.op, corner, step * count, count));
      }
      product.operands.append({&sums[r], types.size()});
      if (instruction.scale_block != 0) product.operands.append(Values{scale(1, corner, step), scale(0, corner, step)});
      std::ranges::copy(builder.create(product, types), &sums[r]);
    }
  }
  lowering.define(op.result(), std::move(sums));
}

Values forward(Builder& builder, Opcode code, const Values& values, Attributes attributes = {}) {
  return builder.create({.code = code, .operands = values, .attributes = std::move(attributes)},
                        builder.types_of(values));
}

/// The assembler spills between instructions, but refuses a single one whose sums leave it too few registers.
int instruction_columns(const Layout& layout, int most_columns, int register_limit) {
  constexpr int other_registers = 32;
  int most = std::min(most_columns, 2 * (register_limit - other_registers));
  int columns = 8;
  while (2 * columns <= most && find_basis(layout.registers, columns) >= 0) columns *= 2;
  return columns;
}

void group_dot(Lowering& lowering, const Op& op, const MatrixInstruction& instruction) {
  Builder& builder = lowering.builder;
  Layout layout = lowering.layout(op.result());
  const Type& type = lowering.source.type(op.result());
  Operand lhs(lowering, op, 0);
  Operand rhs(lowering, op, 1);
  int columns =
      instruction_columns(layout, std::min(type.shape[1], instruction.most_columns), lowering.register_limit());
  size_t per_instruction = columns / 2;
  size_t sum_count = register_count(layout);

  auto fragments_between = [&](int first, int end) {
    Values words;
    for (int k = first; k < end && !lhs.is_shared(); k += instruction.depth)
      for (size_t r = 0; r < sum_count; r += per_instruction)
        words.append(lhs.words(instruction.lhs_fragment, apply_bases(layout.registers, r), k));
    return words;
  };
  // What an instruction reads from registers is computed before a fence. An operand that is decoded gets one for each
  // step along K, so that the next step can be decoded while this one runs.
  int fenced_depth = !lhs.is_shared() && decoding_steps(lowering.source, op, 0) > 0 ? instruction.depth : lhs.depth();
  Values inputs(lowering.registers(op.operands[2]));
  inputs.append(fragments_between(0, fenced_depth));
  Value lhs_start = lhs.is_shared() ? lhs.descriptor(layout, instruction.warps) : Value();
  Value rhs_start = rhs.descriptor(layout, instruction.warps);
  inputs = forward(builder, Opcode::WgmmaFence, inputs);

  bool starts_from_zero = constant_bits(lowering.source, op.operands[2]) == 0;
  Values fragments(inputs.from(sum_count));
  const Value* fragment = fragments.begin();
  std::vector<Type> types(per_instruction, type.element);
  for (int k = 0; k < lhs.depth(); k += instruction.depth) {
    if (k > 0 && k % fenced_depth == 0) {
      fragments = forward(builder, Opcode::WgmmaFence, fragments_between(k, k + fenced_depth));
      fragment = fragments.begin();
    }
    for (size_t r = 0; r < sum_count; r += per_instruction) {
      uint32_t corner = apply_bases(layout.registers, r);
      Op wgmma{.code = Opcode::Wgmma, .attributes = instruction_attributes(op, lhs, rhs)};
      wgmma.operands = {builder.boolean(k > 0 || !starts_from_zero),
                        builder.apply_constant(Opcode::Add, rhs_start, rhs.bytes(corner, k) / 16)};
      if (lhs.is_shared())
        wgmma.operands.push_back(builder.apply_constant(Opcode::Add, lhs_start, lhs.bytes(corner, k) / 16));
      if (!lhs.is_shared()) wgmma.operands.append({std::exchange(fragment, fragment + 4), 4});
      wgmma.operands.append({&inputs[r], per_instruction});
      std::ranges::copy(builder.create(wgmma, types), &inputs[r]);
    }
  }
  builder.emit(Opcode::WgmmaCommit);
  lowering.define(op.result(), {inputs.begin(), inputs.begin() + sum_count});
}

/// The fields of `tcgen05.mma`'s instruction descriptor that are the same all through a dot.
uint32_t describe_factors(const Op& dot, const MatrixInstruction& instruction, const Operand& lhs, const Operand& rhs) {
  auto code_of = [&](const Operand& operand, Attr is_unsigned) -> uint32_t {
    switch (operand.type().element) {
      case Scalar::I8: return !dot.get(is_unsigned);  // Which is e2m1's code too.
      case Scalar::F32: return 2;
      case Scalar::BF16:
      case Scalar::F8E5M2: return 1;
      default: return 0;
    }
  };
  uint32_t sums = (instruction.sums == Scalar::F32 ? 1U : 2U) << 4;
  uint32_t scales = uint32_t{instruction.scales == Scalar::I8} << 23;
  return (instruction.scale_block != 0 ? scales : sums) | code_of(lhs, Attr::LhsUnsigned) << 7 |
         code_of(rhs, Attr::RhsUnsigned) << 10 | lhs.is_transposed() << 15 | rhs.is_transposed() << 16;
}

UmmaKind kind_of(const MatrixInstruction& instruction) {
  using enum UmmaKind;
  Scalar factor = instruction.factors[0];
  if (instruction.format == FactorFormat::E2M1) return instruction.scales == Scalar::I8 ? MxF4 : MxF4NvF4;
  if (is_float8(factor)) return instruction.scale_block != 0 ? MxF8F6F4 : F8F6F4;
  return factor == Scalar::I8 ? I8 : factor == Scalar::F32 ? Tf32 : F16;
}

void column_dot(Lowering& lowering, const Op& op, const MatrixInstruction& instruction) {
  constexpr uint64_t descriptor_version = 1;
  Builder& builder = lowering.builder;
  const Type& type = lowering.source.type(op.result());
  Operand lhs(lowering, op, 0);
  Operand rhs(lowering, op, 1);
  uint32_t rows = std::min(type.shape[0], column_lanes);
  uint32_t columns = std::min(type.shape[1], instruction.most_columns);
  uint32_t description = describe_factors(op, instruction, lhs, rhs) | columns / 8 << 17 | rows / 16 << 24;
  auto moved = [&](Value address, int64_t by) { return builder.apply_constant(Opcode::Add, address, by); };
  auto at = [&](const Operand& operand, uint32_t corner, int k) {
    if (!operand.is_shared()) return moved(operand.address(), column_address(operand.type(), operand.index(corner, k)));
    return moved(operand.descriptor(lowering.layout(op.result()), lowering.team.warps, descriptor_version),
                 operand.bytes(corner, k) / 16);
  };
  auto multiply = [&](Value lane, int32_t row, int32_t column, int k) {
    uint32_t corner = row * type.shape[1] + column;
    int block = instruction.scale_block != 0 ? k / instruction.depth * scales_at_once(instruction) : 0;
    uint32_t byte = block % 4;
    Values operands{lane,
                    k == 0 ? lowering.scalar(op.operands.back()) : builder.boolean(true),
                    moved(lowering.scalar(op.operands[2]), column_address(type, corner)),
                    at(lhs, corner, k),
                    at(rhs, corner, k),
                    builder.i32(description | byte << 4 | byte << 29)};
    for (int side = 0; side < 2 && instruction.scale_block != 0; ++side)
      operands.push_back(moved(lowering.scalar(op.operands[3 + side]),
                               column_of_scale(type.shape[side], side == 0 ? row : column, block)));
    builder.emit(Opcode::Umma, operands,
                 {{Attr::Kind, kind_of(instruction)}, {Attr::ScaleBlock, instruction.scale_block}});
  };
  start_column_dot(lowering, [&](Value lane) {
    for (int32_t row = 0; row < type.shape[0]; row += column_lanes)
      for (int32_t column = 0; column < type.shape[1]; column += instruction.most_columns)
        for (int k = 0; k < lhs.depth(); k += instruction.depth) multiply(lane, row, column, k);
  });
  lowering.define(op.result(), lowering.registers(op.operands[2]));
}

void wait_for_dots(Lowering& lowering, const Op& op) {
  Values running;
  for (Value operand : op.operands) running.append(lowering.registers(operand));
  bool uses_columns = lowering.source.columns != 0;
  if (uses_columns) wait_for_column_dots(lowering, op.get(Attr::Count));
  Values finished = uses_columns ? running : forward(lowering.builder, Opcode::WgmmaWait, running, op.attributes);
  const Value* next = finished.begin();
  for (size_t i = 0; i < op.results.size(); ++i) {
    const Value* first = std::exchange(next, next + lowering.registers(op.operands[i]).size());
    lowering.define(op.results[i], {first, next});
  }
}

}  // namespace

void lower_dot(Lowering& lowering, const Op& op) {
  if (op.code == Opcode::DotWait) return wait_for_dots(lowering, op);
  const MatrixInstruction* instruction = instruction_of(lowering.source, op, lowering.machine);
  if (!instruction) return scalar_dot(lowering, op);
  switch (instruction->op) {
    case Opcode::Mma: return warp_dot(lowering, op, *instruction);
    case Opcode::Wgmma: return group_dot(lowering, op, *instruction);
    case Opcode::Umma: return column_dot(lowering, op, *instruction);
    case Opcode::Mfma:
    case Opcode::Wmma: return square_dot(lowering, op, *instruction);
    default: TEGULA_UNREACHABLE();
  }
}

}  // namespace tegula::gpu::lower
