// Moving tiles between registers and shared memory, and the ops that are little more than that.

#include "gpu/layout/shuffles.h"
#include "gpu/lower/lowering.h"
#include "support/bits.h"

namespace tegula::gpu::lower {

using namespace ir;

namespace {

/// Of a lane's number.
constexpr int upper_half_bit = 4;

Layout::Bases in_bytes(Layout::Bases offsets, Scalar element) {
  for (uint32_t& offset : offsets) offset *= byte_width(element);
  return offsets;
}

Attributes matrix_attributes(const Transfer& transfer, SharedAddress address) {
  return {{Attr::SharedOffset, address.offset}, {Attr::Transposed, transfer.form == Transfer::Form::TransposedMatrix}};
}

/// Of the values that `make` gives for the element indices that some bits of the thread's number add, this thread's.
template <typename Make>
Value choose(Lowering& lowering, const Layout::Bases& bases, std::span<const int> bits, uint32_t index,
             const Make& make) {
  if (bits.empty()) return make(index);
  Value low = choose(lowering, bases, bits.subspan(1), index, make);
  Value high = choose(lowering, bases, bits.subspan(1), index | bases[bits[0]], make);
  return lowering.builder.select(lowering.is_first_copy(1U << bits[0]), low, high);
}

Registers shuffled(Lowering& lowering, const Registers& tile, const Layout& from, const Layout& to,
                   const Shuffles& plan) {
  Builder& builder = lowering.builder;
  Layout::Bases wanted = thread_bases(to);
  Value sender = lowering.apply_bases(plan.sender, lowering.thread_id());
  Registers results(register_count(to));
  for_subsets((register_count(to) - 1) & ~mask_of(plan.packed), [&](uint32_t first) {
    auto word_at = [&](uint32_t index) {
      Values elements;
      for (int number : spanned(0, plan.packed))
        elements.push_back(tile[register_of(from, index | apply_bases(to.registers, number))]);
      return lowering.pack(elements)[0];
    };
    auto fetch = [&](uint32_t index) {
      Value word = choose(lowering, wanted, plan.chosen_by_sender, index, word_at);
      if (!plan.leaves_threads) return word;
      int lane = 0;
      for (size_t bit = 0; bit < from.lanes.size(); ++bit) lane |= index & from.lanes[bit] ? 1 << bit : 0;
      return lowering.shuffle(word, Shuffle::Index, builder.apply_constant(Opcode::Xor, sender, lane));
    };
    Value word = choose(lowering, wanted, plan.chosen_by_receiver, apply_bases(to.registers, first), fetch);
    Values elements = lowering.unpack({&word, 1}, builder.type(tile[0]).element);
    for (size_t i = 0; int number : spanned(static_cast<int>(first), plan.packed)) results[number] = elements[i++];
  });
  return results;
}

/// Whether each half of 32 lanes keeps its elements and gains the other half's.
bool joins_halves(const Layout& from, Layout to) {
  if (to.lanes[upper_half_bit] != 0) return false;
  to.lanes[upper_half_bit] = from.lanes[upper_half_bit];
  return to.lanes[upper_half_bit] != 0 && same_threads(from, to);
}

Registers with_halves_joined(Lowering& lowering, const Registers& tile, const Layout& from, const Layout& to,
                             const Shuffles& plan) {
  Builder& builder = lowering.builder;
  int of_upper_half = register_of(to, from.lanes[upper_half_bit]);
  Registers results(register_count(to));
  for_subsets((register_count(to) - 1) & ~mask_of(plan.packed) & ~of_upper_half, [&](uint32_t first) {
    SmallVector<int, 16> numbers = spanned(static_cast<int>(first), plan.packed);
    Values own;
    for (int number : numbers) own.push_back(tile[register_of(from, apply_bases(to.registers, number))]);
    Value word = lowering.as_i32(lowering.pack(own)[0]);
    Values halves = builder.create(
        {.code = Opcode::SwapLanes, .operands = {word, word}, .attributes = {{Attr::Count, 1 << upper_half_bit}}},
        std::vector<Type>(2, Scalar::I32));
    for (int half : {0, 1}) {
      Values elements = lowering.unpack({&halves[half], 1}, builder.type(tile[0]).element);
      for (size_t i = 0; i < numbers.size(); ++i) results[numbers[i] | half * of_upper_half] = elements[i];
    }
  });
  return results;
}

void convert_layout(Lowering& lowering, const Op& op) {
  const Type& type = lowering.source.type(op.result());
  Layout from = lowering.layout(op.operands[0]);
  Layout to = lowering.layout(op.result());
  if (std::optional<Shuffles> plan = plan_shuffles(from, to, type.element)) {
    const Registers& tile = lowering.registers(op.operands[0]);
    bool swaps = lowering.machine.has_lane_swaps && joins_halves(from, to) &&
                 bit_width(type.element) << plan->packed.size() == 32;
    return lowering.define(op.result(), (swaps ? with_halves_joined : shuffled)(lowering, tile, from, to, *plan));
  }
  auto synchronize = [&] {
    stays_in_warps(from, to) ? lowering.builder.emit(Opcode::SyncWarp) : lowering.synchronize();
  };
  Conversion plan = plan_conversion(from, to, type, lowering.machine);
  Registers results(register_count(to));
  for_subsets(plan.round_mask, [&](uint32_t round) {
    if (round != 0) synchronize();
    lowering.store_tile(lowering.registers(op.operands[0]), from, lowering.scratch(op), plan.offsets,
                        register_of(from, plan.round_mask), register_of(from, round));
    synchronize();
    lowering.load_tile(results, type.element, to, lowering.scratch(op), plan.offsets, register_of(to, plan.round_mask),
                       register_of(to, round));
  });
  lowering.define(op.result(), std::move(results));
}

void to_shared(Lowering& lowering, const Op& op) {
  const Function& source = lowering.source;
  lowering.store_tile(lowering.registers(op.operands[0]), lowering.layout(op.operands[0]), lowering.scratch(op),
                      source.layout_of(source.type(op.result())).registers);
  if (lowering.has_async_dots) lowering.builder.emit(Opcode::FenceProxy);
  lowering.define(op.result(), {lowering.scratch(op)});
}

struct Reading {
  Transfer transfer;
  SharedWindow addresses;
};

void read_tile(Lowering& lowering, Registers& tile, Scalar element, const Layout& layout, const Reading& reading,
               const Offsets& offsets, int fixed_mask, int fixed) {
  const auto& [transfer, addresses] = reading;
  int skipped = mask_of(transfer.bits) | fixed_mask;
  for (int first = 0; first < register_count(layout); ++first) {
    if ((first & skipped) != fixed) continue;
    SharedAddress address =
        lowering.at(addresses, apply_bases(offsets, apply_bases(layout.registers, first)) * byte_width(element));
    SmallVector<int, 16> numbers = spanned(first, transfer.bits);
    Values elements;
    if (transfer.form == Transfer::Form::Vector) {
      elements = lowering.load_elements(address, element, numbers.size());
    } else {
      bool is_turned = transfer.form == Transfer::Form::Turned;
      Op load{.code = is_turned ? Opcode::LoadTurned : Opcode::LoadMatrix,
              .operands = {address.address},
              .attributes = matrix_attributes(transfer, address).set({Attr::Bits, is_turned ? bit_width(element) : 0})};
      elements = lowering.unpack(
          lowering.builder.create(load, std::vector<Type>(numbers.size() * byte_width(element) / 4, Scalar::I32)),
          element);
    }
    for (size_t i = 0; i < numbers.size(); ++i) tile[numbers[i]] = elements[i];
  }
}

void load_result(Lowering& lowering, const Op& op, Value base, const Offsets& offsets) {
  Layout layout = lowering.layout(op.result());
  Registers results(register_count(layout));
  lowering.load_tile(results, lowering.source.type(op.result()).element, layout, base, offsets);
  lowering.define(op.result(), std::move(results));
}

void from_stack(Lowering& lowering, const Op& op) {
  const Type& part = lowering.source.type(op.result());
  const Offsets& offsets = lowering.source.layout_of(lowering.source.type(op.operands[0])).registers;
  Layout layout = lowering.layout(op.result());
  Transfer transfer = plan_read(layout, offsets, part.element, lowering.machine);
  SharedWindow window = lowering.window(lowering.scalar(op.operands[0]), in_bytes(transfer.address, part.element));
  Layout::Bases of_parts = in_bytes(Offsets(offsets.from(log2_of(part.elements()))), part.element);
  Value index = lowering.scalar(op.operands[1]);
  if (std::optional<uint64_t> known = constant_bits(lowering.target, index)) {
    window.fixed = apply_bases(of_parts, static_cast<uint32_t>(*known));
  } else {
    window.moving = lowering.builder.apply(Opcode::Xor, {window.moving, lowering.apply_bases(of_parts, index)});
    for (uint32_t bytes : of_parts) window.moving_bits |= bytes;
  }
  Registers results(register_count(layout));
  read_tile(lowering, results, part.element, layout, {transfer, window}, offsets, 0, 0);
  lowering.define(op.result(), std::move(results));
}

void gather(Lowering& lowering, const Op& op) {
  Builder& builder = lowering.builder;
  const Type& tile = lowering.source.type(op.operands[0]);
  const Shape& shape = lowering.source.type(op.result()).shape;
  int axis = op.get<int>(Attr::Axis);
  lowering.store_tile(lowering.registers(op.operands[0]), lowering.layout(op.operands[0]), lowering.scratch(op),
                      plain_offsets(tile));
  lowering.synchronize();

  auto bytes_of = [&](uint32_t index) {
    uint32_t offset = 0;
    for (int other : axes_except(tile.rank(), axis))
      offset += (index & axis_mask(shape, other)) / axis_stride(shape, other) * axis_stride(tile.shape, other);
    return offset * stored_bytes(tile);
  };
  Layout layout = lowering.layout(op.result());
  Layout::Bases threads = thread_bases(layout);
  for (uint32_t& basis : threads) basis = bytes_of(basis);
  SharedWindow window = lowering.window(lowering.scratch(op), threads);
  Registers results;
  for (Value index : lowering.registers(op.operands[1])) {
    SharedAddress address = lowering.at(window, bytes_of(apply_bases(layout.registers, results.size())));
    Value inside = builder.apply_constant(Opcode::And, index, tile.shape[axis] - 1);
    int64_t step = int64_t{axis_stride(tile.shape, axis)} * stored_bytes(tile);
    address.address = builder.add(address.address, builder.apply_constant(Opcode::Mul, inside, step));
    results.push_back(lowering.load_elements(address, tile.element, 1)[0]);
  }
  lowering.define(op.result(), std::move(results));
}

void histogram(Lowering& lowering, const Op& op) {
  Builder& builder = lowering.builder;
  const Type& bins = lowering.source.type(op.result());
  Layout layout = lowering.layout(op.result());
  Value counts = lowering.scratch(op);
  lowering.store_tile(Registers(register_count(layout), builder.i32(0)), layout, counts, plain_offsets(bins));
  lowering.synchronize();
  Value is_owner = lowering.is_first_copy(copy_bits(lowering.layout(op.operands[0])));
  for (size_t r = 0; r < lowering.registers(op.operands[0]).size(); ++r) {
    Value bin = lowering.registers(op.operands[0])[r];
    Value is_counted = lowering.both(lowering.both(is_owner, lowering.registers(op.operands[1])[r]),
                                     builder.compare(Compare::ULt, bin, builder.i32(bins.elements())));
    builder.emit(Opcode::AddShared,
                 {builder.add(counts, builder.apply_constant(Opcode::Shl, bin, 2)), is_counted, builder.i32(1)});
  }
  lowering.synchronize();
  load_result(lowering, op, counts, plain_offsets(bins));
}

}  // namespace

Offsets plain_offsets(const Type& tile) {
  Offsets offsets;
  for (uint32_t bit = 1; bit < tile.elements(); bit *= 2) offsets.push_back(bit);
  return offsets;
}

Value Lowering::shared_address(int64_t offset) {
  return builder.apply_constant(Opcode::Add, builder.apply(Opcode::SharedBase, {}), offset);
}

SharedWindow Lowering::window(Value base, const Layout::Bases& thread_bytes) {
  SharedWindow window{base, apply_bases(thread_bytes, thread_id())};
  for (uint32_t bytes : thread_bytes) window.moving_bits |= bytes;
  return window;
}

SharedAddress Lowering::at(const SharedWindow& window, uint32_t bytes) {
  bytes ^= window.fixed;
  // Where the moving part has no bits, XOR is a sum, which the instruction does for free.
  Value moved = builder.apply_constant(Opcode::Xor, window.moving, bytes & window.moving_bits);
  return {builder.add(moved, window.base), bytes & ~window.moving_bits};
}

void Lowering::store_elements(SharedAddress address, Value predicate, std::span<const Value> elements) {
  Values stored;
  for (Value element : elements)
    stored.push_back(builder.type(element).element == Scalar::I1 ? builder.resize(element, Scalar::I8, false)
                                                                 : element);
  Values operands{address.address, predicate};
  operands.append(pack(stored));
  builder.emit(Opcode::StoreShared, operands, {{Attr::SharedOffset, address.offset}});
}

Values Lowering::load_elements(SharedAddress address, Scalar element, size_t count) {
  Scalar stored = element == Scalar::I1 ? Scalar::I8 : element;
  Op load{
      .code = Opcode::LoadShared, .operands = {address.address}, .attributes = {{Attr::SharedOffset, address.offset}}};
  Values elements = unpack(builder.create(load, word_types(stored, count)), stored);
  for (Value& loaded : elements) loaded = builder.cast(Opcode::Trunc, loaded, element);
  return elements;
}

void Lowering::store_tile(const Registers& tile, const Layout& layout, Value base, const Offsets& offsets,
                          int fixed_mask, int fixed) {
  Scalar element = builder.type(tile[0]).element;
  bool may_use_matrices = machine.has_matrix_stores && copy_bits(layout) == 0 && element != Scalar::I1;
  Transfer transfer = plan_transfer(layout, offsets, byte_width(element), may_use_matrices);
  SharedWindow addresses = window(base, in_bytes(transfer.address, element));
  int skipped = mask_of(transfer.bits) | fixed_mask;
  for (int first = 0; first < register_count(layout); ++first) {
    if ((first & skipped) != fixed) continue;
    SharedAddress address =
        at(addresses, gpu::apply_bases(offsets, gpu::apply_bases(layout.registers, first)) * byte_width(element));
    Values elements = pick(tile, spanned(first, transfer.bits));
    if (transfer.form == Transfer::Form::Vector) {
      store_elements(address, is_first_copy(copy_bits(layout)), elements);
    } else {
      Values operands{address.address};
      for (Value word : pack(elements)) operands.push_back(as_i32(word));
      builder.emit(Opcode::StoreMatrix, operands, matrix_attributes(transfer, address));
    }
  }
}

void Lowering::load_tile(Registers& tile, Scalar element, const Layout& layout, Value base, const Offsets& offsets,
                         int fixed_mask, int fixed) {
  Transfer transfer = plan_read(layout, offsets, element, machine);
  SharedWindow addresses = window(base, in_bytes(transfer.address, element));
  read_tile(*this, tile, element, layout, {transfer, addresses}, offsets, fixed_mask, fixed);
}

void lower_shared_op(Lowering& lowering, const Op& op) {
  const Function& source = lowering.source;
  switch (op.code) {
    case Opcode::ConvertLayout: return convert_layout(lowering, op);
    case Opcode::ToShared: return to_shared(lowering, op);
    case Opcode::FromStack: return from_stack(lowering, op);
    case Opcode::Gather: return gather(lowering, op);
    case Opcode::Histogram: return histogram(lowering, op);
    default:
      return load_result(lowering, op, lowering.scalar(op.operands[0]),
                         source.layout_of(source.type(op.operands[0])).registers);
  }
}

}  // namespace tegula::gpu::lower
