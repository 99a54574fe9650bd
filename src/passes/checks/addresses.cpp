#include "passes/checks/addresses.h"

#include <algorithm>

#include "passes/checks/sampling.h"

namespace tegula::passes {
namespace {

using namespace ir;

/// Sums of a few numbers of this width still fit 64 bits.
constexpr int safe_bits = 61;

int width_of(const Function& function, Value value) { return bit_width(function.type(value).element); }

/// The factor of a left shift by a constant.
std::optional<int64_t> shift_factor(const Function& function, const Op& op) {
  std::optional<uint64_t> amount = op.code == Opcode::Shl ? constant_bits(function, op.operands[1]) : std::nullopt;
  return amount && *amount < 31 ? std::optional(int64_t{1} << *amount) : std::nullopt;
}

}  // namespace

Value Addresses::unwrapped(Value value) {
  const Op* op = source_.definition(value);
  if (!op || width_of(source_, value) < 32) return widened_(value);
  if (auto known = unwrapped_.find(value); known != unwrapped_.end()) return known->second;
  auto in = [&](size_t which) { return unwrapped(op->operands[which]); };
  auto build = [&] {
    if (only_moves(*op))
      return builder_.create(op->code, {in(0)}, source_.type(value).with(Scalar::I64), op->attributes);
    if (std::optional<int64_t> factor = shift_factor(source_, *op))
      return builder_.apply_constant(Opcode::Mul, in(0), *factor);
    switch (op->code) {
      case Opcode::Add:
      case Opcode::Sub:
      case Opcode::Mul:
      case Opcode::SDiv:
      case Opcode::SMin:
      case Opcode::SMax: return builder_.apply(op->code, {in(0), in(1)});
      case Opcode::Shl: return builder_.apply(op->code, {in(0), widened_(op->operands[1])});
      case Opcode::Select: {
        Value first_is_chosen = builder_.compare(Compare::Ne, widened_(op->operands[0]),
                                                 builder_.integer(source_.type(op->operands[0]).with(Scalar::I64), 0));
        return builder_.select(first_is_chosen, in(1), in(2));
      }
      case Opcode::AddPtr:
        return builder_.add(in(0), builder_.apply_constant(Opcode::Mul, in(1), op->get(Attr::Scale)));
      case Opcode::SExt: return width_of(source_, op->operands[0]) == 32 ? in(0) : widened_(value);
      default: return widened_(value);
    }
  };
  return unwrapped_[value] = build();
}

Addresses::Placed Addresses::operand_of(const Op& op, const Placed& result, size_t which) const {
  constexpr int32_t unit_axis = -1, unrelated = -2;
  const Shape& shape = source_.type(op.operands[which]).shape;
  SmallVector<int32_t> axes = op.attributes.list(Attr::Axes);
  std::vector<int32_t> places(shape.size(), unrelated);
  for (size_t i = 0; i < shape.size(); ++i) {
    if (op.code == Opcode::Broadcast) places[i] = result.second[axes[i]];
    if (op.code == Opcode::Transpose) places[axes[i]] = result.second[i];
    if (has_trait(op.code, Elementwise)) places[i] = result.second[i];
  }
  for (size_t i = 0; i < shape.size(); ++i)
    if (shape[i] == 1) places[i] = unit_axis;
  return {op.operands[which], places};
}

void Addresses::learn_from(const Placed& mask) {
  const Op* op = source_.definition(mask.first);
  if (!op || !learnt_.insert(mask).second) return;
  if (op->code == Opcode::And || op->code == Opcode::Broadcast || op->code == Opcode::Transpose)
    for (size_t which = 0; which < op->operands.size(); ++which) learn_from(operand_of(*op, mask, which));
  auto how = op->get<Compare>(Attr::Compare);
  if (op->code != Opcode::ICmp || how < Compare::Lt || how > Compare::Ge || width_of(source_, op->operands[0]) < 32)
    return;
  for (size_t side : {0, 1}) {
    const Op* splat = source_.definition(op->operands[1 - side], Opcode::Splat);
    if (!splat) continue;
    Placed tile = operand_of(*op, mask, side);
    while (const Op* broadcast = source_.definition(tile.first, Opcode::Broadcast))
      tile = operand_of(*broadcast, tile, 0);
    bool is_upper = (how == Compare::Lt || how == Compare::Le) == (side == 0);
    int64_t gap = how == Compare::Lt || how == Compare::Gt ? 1 : 0;
    Value limit = builder_.apply_constant(Opcode::Add, widened_(splat->operands[0]), is_upper ? -gap : gap);
    limits_.emplace(tile, is_upper ? Bounds{{}, limit} : Bounds{limit, {}});
  }
}

void Addresses::require(Compare how, Value lhs, int64_t rhs) {
  holds_ = builder_.apply(Opcode::And, {holds_, builder_.compare(how, lhs, builder_.i64(rhs))});
}

void Addresses::require_fit(Bounds bounds, int bits) {
  Interval allowed = Interval::of_width(std::min(bits, safe_bits));
  require(Compare::Ge, bounds.least, allowed.least);
  require(Compare::Le, bounds.most, allowed.most);
}

Addresses::Bounds Addresses::product(Bounds lhs, Bounds rhs) {
  Bounds all;
  for (Value left : {lhs.least, lhs.most}) {
    for (Value right : {rhs.least, rhs.most}) {
      Value corner = builder_.mul(left, right);
      all.least = all.least ? builder_.apply(Opcode::SMin, {all.least, corner}) : corner;
      all.most = all.most ? builder_.apply(Opcode::SMax, {all.most, corner}) : corner;
    }
  }
  return all;
}

Addresses::Bounds Addresses::derive(const Op& op, const Placed& tile) {
  auto in = [&](size_t which) { return bounds(operand_of(op, tile, which)); };
  auto each = [&](Opcode code, Bounds lhs, Bounds rhs) {
    return Bounds{builder_.apply(code, {lhs.least, rhs.least}), builder_.apply(code, {lhs.most, rhs.most})};
  };
  auto times = [&](Bounds lhs, int64_t factor) {
    require_fit(lhs, factor <= 16 ? safe_bits - 4 : 32);
    return each(Opcode::Mul, lhs, {builder_.i64(factor), builder_.i64(factor)});
  };
  if (only_moves(op) || (op.code == Opcode::SExt && width_of(source_, op.operands[0]) > 1)) return in(0);
  if (std::optional<int64_t> factor = shift_factor(source_, op)) return times(in(0), *factor);
  if (op.code == Opcode::AddPtr && op.get(Attr::Scale) >= 0 && op.get(Attr::Scale) <= INT32_MAX)
    return each(Opcode::Add, in(0), times(in(1), op.get(Attr::Scale)));
  switch (op.code) {
    case Opcode::Add:
    case Opcode::SMin:
    case Opcode::SMax: return each(op.code, in(0), in(1));
    case Opcode::Sub: return each(Opcode::Sub, in(0), {in(1).most, in(1).least});
    case Opcode::Mul:
      for (size_t which : {0, 1})
        if (width_of(source_, op.result()) == 64) require_fit(in(which), 32);
      return product(in(0), in(1));
    case Opcode::Shl:
      if (width_of(source_, op.result()) == 32 && !facts_.of(op.result()).range.fits(31))
        holds_ = builder_.boolean(false);
      return {};
    case Opcode::ZExt: require(Compare::Ge, in(0).least, 0); return in(0);
    case Opcode::Select:
      return {builder_.apply(Opcode::SMin, {in(1).least, in(2).least}),
              builder_.apply(Opcode::SMax, {in(1).most, in(2).most})};
    case Opcode::SDiv:
    case Opcode::UDiv:
    case Opcode::SRem:
    case Opcode::URem:
      require(Compare::Ge, in(0).least, 0);
      require(Compare::Ge, in(1).least, 1);
      if (op.code == Opcode::SDiv || op.code == Opcode::UDiv)
        return each(Opcode::UDiv, in(0), {in(1).most, in(1).least});
      return {builder_.i64(0),
              builder_.apply(Opcode::SMin, {in(0).most, builder_.apply_constant(Opcode::Add, in(1).most, -1)})};
    default: return {};
  }
}

Addresses::Bounds Addresses::bounds(const Placed& tile) {
  if (auto known = bounds_.find(tile); known != bounds_.end()) return known->second;
  Value value = tile.first;
  int bits = width_of(source_, value);
  Bounds found;
  if (!source_.type(value).is_tile()) {
    found = {widened_(value), widened_(value)};
    holds_ = builder_.apply(Opcode::And, {holds_, builder_.compare(Compare::Eq, found.least, unwrapped(value))});
  } else if (const Op* op = source_.definition(value); op && bits >= 32) {
    found = derive(*op, tile);
  }
  // Rows that are gathered have few indices, and may as well have them searched.
  if (!found.least && source_.type(value).elements() < elements_ && !facts_.of(value).range.fits(16))
    found = {reduced(builder_, Opcode::SMin, widened_(value)), reduced(builder_, Opcode::SMax, widened_(value))};
  if (!found.least) found = {builder_.i64(facts_.of(value).range.least), builder_.i64(facts_.of(value).range.most)};
  // What the mask says of a value holds only if that has not wrapped.
  if (bits == 64 || (bits == 32 && source_.type(value).is_tile())) require_fit(found, bits);
  for (auto [limit, end] = limits_.equal_range(tile); limit != end; ++limit) {
    if (limit->second.least) found.least = builder_.apply(Opcode::SMax, {found.least, limit->second.least});
    if (limit->second.most) found.most = builder_.apply(Opcode::SMin, {found.most, limit->second.most});
  }
  return bounds_[tile] = found;
}

void Addresses::require_aligned(Value pointers, int bytes) {
  if (facts_.of(pointers).divisibility >= bytes) return;
  const Op* op = source_.definition(pointers);
  if (op && (only_moves(*op) || (op->code == Opcode::AddPtr && op->get(Attr::Scale) % bytes == 0)))
    return require_aligned(op->operands[0], bytes);
  if (source_.type(pointers).is_tile())
    holds_ = builder_.boolean(false);
  else
    require(Compare::Eq, builder_.apply_constant(Opcode::And, widened_(pointers), bytes - 1), 0);
}

Addresses::Span Addresses::span(Value pointers, Value mask, int bytes) {
  const Shape& shape = source_.type(pointers).shape;
  std::vector<int32_t> axes(shape.size());
  for (int32_t axis = 0; axis < shape.size(); ++axis) axes[axis] = shape[axis] == 1 ? -1 : axis;
  holds_ = builder_.boolean(true);
  elements_ = element_count(shape);
  learn_from({mask, axes});
  Bounds found = bounds({pointers, axes});
  require_aligned(pointers, bytes);
  return {holds_, found.least, found.most};
}

}  // namespace tegula::passes
