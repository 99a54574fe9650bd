#include "gpu/lower/lowering.h"

#include <algorithm>

#include "gpu/lower/lower.h"
#include "gpu/memory/scratch.h"
#include "ir/rewriter.h"
#include "ir/search.h"
#include "support/bits.h"
#include "support/error.h"
#include "support/limits.h"

namespace tegula::gpu::lower {

using namespace ir;

namespace {

/// A bfloat16 that lies in a word becomes a float32 by one shift or mask, without being taken out first. Else none.
Value widen_in_word(Builder& builder, Value narrow) {
  const Op* unpack = builder.function().definition(narrow, Opcode::Unpack);
  if (!unpack || builder.type(narrow) != Scalar::BF16 || builder.type(unpack->operands[0]) != Scalar::I32) return {};
  Value bits = narrow == unpack->result() ? builder.apply_constant(Opcode::Shl, unpack->operands[0], 16)
                                          : builder.apply_constant(Opcode::And, unpack->operands[0], 0xFFFF0000);
  return builder.cast(Opcode::Bitcast, bits, Scalar::F32);
}

/// A register of a tile that is rounded to bfloat16, taken from a word that rounds it with its neighbour. That is
/// several times faster than rounding it alone. Any other register as it is.
Value rounded_in_word(Lowering& lowering, const Registers& tile, int r) {
  auto is_rounded = [&](Value narrow) {
    return lowering.builder.type(narrow) == Scalar::BF16 && lowering.target.definition(narrow, Opcode::FCast);
  };
  if (tile.size() < 2 || !is_rounded(tile[r]) || !is_rounded(tile[r ^ 1])) return tile[r];
  return lowering.unpack(lowering.pack({&tile[r & ~1], 2}), Scalar::BF16)[r & 1];
}

/// A 64-bit offset that many of a tile's pointers share becomes bytes first, so that each of them takes only a sum.
void scale_once(Builder& builder, Op& add_ptr) {
  Value& offset = add_ptr.operands[1];
  if (builder.type(offset) != Scalar::I64) return;
  offset = builder.apply_constant(Opcode::Mul, offset, add_ptr.get(Attr::Scale));
  add_ptr.attributes.set({Attr::Scale, 1});
}

}  // namespace

Lowering::Lowering(const Function& source, const Target& machine, Team team, size_t tensor_maps, int max_registers)
    : source(source),
      machine(machine),
      team(team),
      facts(source),
      uses(count_uses(source)),
      target(empty_like(source)),
      registers_(source.value_count()),
      max_registers_(max_registers) {
  target.level = Level::Thread;
  target.warps = team.warps;
  target.layouts.clear();
  for (size_t id = 0; id < tensor_maps; ++id)
    target.add_parameter({.name = concat("tensor_map_", id), .is_tensor_map = true}, Scalar::Ptr);
  source.walk([&](const Op& op) {
    has_roles |= op.code == Opcode::Roles;
    if (op.code == Opcode::Roles) target.warps += op.get<int>(Attr::Warps);
    has_async_dots |= op.code == Opcode::DotAsync;
    has_box_loads |= op.code == Opcode::CopyBox;
    has_box_stores |= op.code == Opcode::BoxStore;
    if (op.code == Opcode::RemakeMaps)
      for (int32_t id : op.attributes.list(Attr::Id)) remade_maps.push_back(id);
  });
}

Function Lowering::run() {
  uniform_warp =
      shuffle(builder.apply_constant(Opcode::LShr, thread_id(), log2_of(team.lanes)), Shuffle::Index, builder.i32(0));
  claim_columns(*this);
  lower_block(Function::body(), {target.block(Function::body()).arguments.data(), source.parameters.size()});
  if (!has_roles) return_columns(*this);
  builder.emit(Opcode::Yield);
  remove_dead_code(target);
  return std::move(target);
}

Layout Lowering::layout(Value value) const { return layout_of(source, value, team); }

int Lowering::register_limit() const {
  int share = machine.registers_per_multiprocessor / (target.warps * team.lanes);
  return max_registers_ ? std::min(max_registers_, share) : share;
}

Value Lowering::tensor_map(int64_t id) const {
  return target.block(Function::body()).arguments[source.parameters.size() + id];
}

/// A narrow element that crosses a loop's edge alone would take a whole register.
bool Lowering::is_carried_packed(Value value) const {
  const Type& type = source.type(value);
  return type.is_tile() && type.storage == Storage::Registers && type.element != Scalar::I1 &&
         register_count(layout(value)) >= 4;
}

Values Lowering::flatten(std::span<const Value> values) {
  Values flat;
  for (Value value : values) flat.append(is_carried_packed(value) ? pack(registers(value)) : Values(registers(value)));
  return flat;
}

std::vector<Type> Lowering::flat_types(std::span<const Value> values) const {
  std::vector<Type> types;
  for (Value value : values) {
    bool is_address = source.type(value).storage != Storage::Registers;
    size_t count = is_address ? 1 : register_count(layout(value));
    Scalar element = is_address ? Scalar::I32 : source.type(value).element;
    for (const Type& type : is_carried_packed(value) ? word_types(element, count) : std::vector<Type>(count, element))
      types.push_back(type);
  }
  return types;
}

void Lowering::define_all(std::span<const Value> values, std::span<const Value> flat) {
  for (Value value : values) {
    size_t words = flat_types({&value, 1}).size();
    Values elements =
        is_carried_packed(value) ? unpack(flat.first(words), source.type(value).element) : Values(flat.first(words));
    define(value, {elements.begin(), elements.end()});
    flat = flat.subspan(words);
  }
}

Values Lowering::lower_block(BlockId block, std::span<const Value> arguments) {
  define_all(source.block(block).arguments, arguments);
  Location outer = builder.location;
  for (OpId id : source.block(block).ops) {
    builder.location = source.op(id).location;
    if (source.op(id).code != Opcode::Yield) lower(source.op(id));
    if (target.op_count() > limits::thread_operations)
      fail(ErrorKind::OutOfResources, source.name, " gives each thread over ", limits::thread_operations,
           " operations; use smaller tiles or more warps, or loop over range() where the kernel unrolls");
  }
  builder.location = outer;
  return flatten(source.terminator(block).operands);
}

void Lowering::lower_control(const Op& op) {
  Op lowered{.code = op.code, .operands = flatten(op.operands)};
  // All threads agree on a scalar, except inside a combiner, where it stands for an element.
  bool is_uniform = op.code == Opcode::If;
  for (OpId owner = source.block(op.block).owner; owner; owner = source.block(source.op(owner).block).owner)
    is_uniform &= info(source.op(owner).code).rule != TypeRule::Reduction;
  lowered.attributes.set({Attr::Uniform, is_uniform}).set({Attr::Unroll, op.get(Attr::Unroll)});
  auto starts_dots = [&](BlockId region) { return has_op(source, Opcode::DotAsync, region); };
  Value started = dots_started;
  bool counts_dots = started && !in_issuer && std::ranges::any_of(op.regions, starts_dots);
  bool carries_count = counts_dots && op.code != Opcode::If;
  auto types_of = [&](const Values& values, bool with_count) {
    std::vector<Type> types = flat_types(values);
    if (with_count) types.emplace_back(Scalar::I32);
    return types;
  };
  if (carries_count) lowered.operands.push_back(started);
  for (BlockId region : op.regions) {
    auto fill = [&](const Values& arguments) {
      dots_started = carries_count ? arguments.back() : started;
      Values yielded = lower_block(region, arguments);
      if (counts_dots) yielded.push_back(dots_started);
      return yielded;
    };
    lowered.regions.push_back(builder.region(types_of(source.block(region).arguments, carries_count), fill));
  }
  Values results = builder.create(lowered, types_of(op.results, counts_dots));
  define_all(op.results, results);
  if (counts_dots) dots_started = results.back();
}

int Lowering::equal_registers(Value value, const analysis::ValueFacts& known) const {
  const Shape& shape = source.type(value).shape;
  int bits = 0;
  for (int axis = 0; axis < static_cast<int>(shape.size()); ++axis) {
    uint32_t run = std::min<int64_t>(known.constancy(axis), shape[axis]);
    bits |= register_of(source.layout_of(source.type(value)), (run - 1) * axis_stride(shape, axis));
  }
  return bits;
}

/// A constant if a register's positions all lie on one side of a constant bound. The work on masked-off registers then
/// folds away.
Value Lowering::decide(const Op& comparison) {
  auto positions = positions_.find(comparison.operands[0]);
  auto how = comparison.get<Compare>(Attr::Compare);
  if (positions == positions_.end() || !constant_bits(target, comparison.operands[1]) || how == Compare::Eq ||
      how == Compare::Ne)
    return {};
  auto at = [&](int64_t position) { return builder.compare(how, builder.i32(position), comparison.operands[1]); };
  Value first = at(positions->second.least);
  return first == at(positions->second.most) ? first : Value();
}

void Lowering::lower_per_register(const Op& op) {
  Registers results(register_count(layout(op.result())));
  Type type = source.type(op.result()).element;
  int equal = equal_registers(op.result(), facts.surely_of(op.result()));
  for (int r = 0; r < static_cast<int>(results.size()); ++r) {
    Op lowered{.code = op.code, .attributes = op.attributes, .text = op.text};
    for (Value operand : op.operands) lowered.operands.push_back(registers(operand)[r]);
    if (r & equal) results[r] = results[r & ~equal];
    if (op.code == Opcode::AddPtr &&
        (source.definition(op.operands[1], Opcode::Splat) || source.definition(op.operands[1], Opcode::Broadcast)))
      scale_once(builder, lowered);
    if (!results[r] && op.code == Opcode::FCast && type == Scalar::F32)
      results[r] = widen_in_word(builder, rounded_in_word(*this, registers(op.operands[0]), r));
    if (!results[r] && op.code == Opcode::ICmp) results[r] = decide(lowered);
    if (!results[r]) results[r] = builder.create(std::move(lowered), {&type, 1})[0];
  }
  define(op.result(), std::move(results));
}

int Lowering::operand_register(const Op& op, int number) const {
  const Type& from = source.type(op.operands[0]);
  const Type& to = source.type(op.result());
  if (!from.is_tile() || !to.is_tile()) return 0;
  SmallVector<int32_t> axes = op.attributes.list(Attr::Axes);
  if (op.code == Opcode::Transpose) axes = inverse_permutation(axes);
  uint32_t index = gpu::apply_bases(source.layout_of(to).registers, number);
  return register_of(source.layout_of(from), axes.empty() ? index : project(index, to.shape, from.shape, axes));
}

/// Layouts were chosen so that these move no data: each only says which register is which.
void Lowering::lower_shape(const Op& op) {
  const Type& type = source.type(op.result());
  if (type.storage == Storage::Shared) return define(op.result(), registers(op.operands[0]));
  Layout to = layout(op.result());
  Registers results(register_count(to));
  if (op.code == Opcode::Iota) {
    Value first = apply_bases(thread_bases(to), thread_id());
    uint32_t last_thread = gpu::apply_bases(thread_bases(to), team.threads() - 1);
    for (size_t r = 0; r < results.size(); ++r) {
      uint32_t least = gpu::apply_bases(to.registers, r);
      results[r] = builder.apply_constant(Opcode::Add, first, least);
      positions_[results[r]] = {least, least + last_thread};
    }
    return define(op.result(), std::move(results));
  }
  for (int r = 0; r < std::ssize(results); ++r) results[r] = registers(op.operands[0])[operand_register(op, r)];
  define(op.result(), std::move(results));
}

void Lowering::lower_early(const Op& op) {
  op.code == Opcode::Select ? lower_per_register(op) : lower(op);
  lowered_early.insert(&op);
}

void Lowering::lower(const Op& op) {
  if (unfinished_draw && std::ranges::count(op.operands, unfinished_draw->result()) != 0) finish_draw(*this);
  if (lowered_early.erase(&op) != 0) return;
  switch (op.code) {
    case Opcode::For:
    case Opcode::While:
    case Opcode::If: return lower_control(op);
    case Opcode::Hint: return define(op.result(), registers(op.operands[0]));
    case Opcode::Assume: return;
    case Opcode::Barrier: return synchronize();
    case Opcode::ConvertLayout: return renames_registers(source, op) ? lower_shape(op) : lower_shared_op(*this, op);
    case Opcode::Iota:
    case Opcode::Splat:
    case Opcode::Broadcast:
    case Opcode::Transpose:
    case Opcode::Reshape: return lower_shape(op);
    case Opcode::ToShared:
    case Opcode::FromShared:
    case Opcode::FromStack:
    case Opcode::Gather:
    case Opcode::Histogram: return lower_shared_op(*this, op);
    case Opcode::Load:
    case Opcode::Store:
    case Opcode::Atomic:
    case Opcode::CompareExchange:
    case Opcode::CopyTile: return lower_global_op(*this, op);
    case Opcode::SToF:
    case Opcode::UToF: return lower_small_integers(*this, op) ? void() : lower_per_register(op);
    case Opcode::Select: return lower_costly_selects(*this, op) ? void() : lower_per_register(op);
    case Opcode::SDiv:
    case Opcode::UDiv:
    case Opcode::SRem:
    case Opcode::URem:
    case Opcode::ICmp: return lower_wide_integers(*this, op) ? void() : lower_per_register(op);
    case Opcode::Reduce: return lower_side_of_pairs(*this, op) ? void() : lower_reduction(*this, op);
    case Opcode::Scan: return lower_scan(*this, op);
    case Opcode::Dot:
    case Opcode::DotAsync:
    case Opcode::DotWait: return lower_dot(*this, op);
    case Opcode::ToColumns:
    case Opcode::FromColumns: return lower_column_op(*this, op);
    case Opcode::CopyBox:
    case Opcode::RemakeMaps:
    case Opcode::ReturnRoom:
    case Opcode::BoxStore: return lower_box_op(*this, op);
    case Opcode::DrawTicket: return start_draw(*this, op);
    case Opcode::Assert:
    case Opcode::Print:
    case Opcode::InlineAsm: return lower_foreign_op(*this, op);
    default:
      if (info(op.code).level == Level::Scheduled) return lower_ring_op(*this, op);
      TEGULA_ASSERT(has_trait(op.code, Elementwise) || op.operands.empty());
      return lower_per_register(op);
  }
}

}  // namespace tegula::gpu::lower

namespace tegula::gpu {

ir::Function lower_to_threads(const ir::Function& function, const Target& target, Team team, size_t tensor_maps,
                              int max_registers) {
  return lower::Lowering(function, target, team, tensor_maps, max_registers).run();
}

}  // namespace tegula::gpu
