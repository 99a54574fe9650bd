// Reading and replacing the parts of tiles and sequences.

#include <algorithm>

#include "frontend/builtins/call.h"
#include "frontend/evaluator.h"

namespace tegula::frontend {

int64_t steps_between(int64_t first, int64_t end, int64_t step) {
  if (step == 0) reject("a step must not be zero");
  Int128 steps = (Int128{end} - first + step + (step > 0 ? -1 : 1)) / step;
  return static_cast<int64_t>(std::clamp<Int128>(steps, 0, INT64_MAX));
}

namespace {

struct Selection {
  int64_t first;
  int64_t count;
  int64_t step;
};

/// What a slice selects from `length` items.
Selection resolve_slice(Evaluator& evaluator, const Compound& slice, int64_t length) {
  auto part = [&](size_t index) { return Given(evaluator, slice.fields[index], slice.items[index]); };
  int64_t step = part(2) ? part(2).integer() : 1;
  int64_t least = step < 0 ? -1 : 0;
  int64_t most = length + least;
  auto bound = [&](size_t index, int64_t absent) {
    if (!part(index)) return absent;
    int64_t given = part(index).integer();
    return std::clamp(given < 0 ? given + length : given, least, most);
  };
  int64_t first = bound(0, step < 0 ? most : least);
  return {first, steps_between(first, bound(1, step < 0 ? least : most), step), step};
}

/// The part of a tile that a subscript names. `x[i, None, 2:6]` picks along axis 0, slices axis 1, and adds axis 0.
class TilePart {
 public:
  TilePart(Evaluator& evaluator, Tensor whole, const Value& subscript)
      : builder_(evaluator.builder), whole_(whole), asserts_(evaluator.settings.debug) {
    std::span<const Value> indices = subscript.items() ? std::span(*subscript.items()) : std::span(&subscript, 1);
    auto takes_axis = [](const Value& index) { return !index.is_none() && !index.is_ellipsis(); };
    int rank = builder_.rank(whole);
    int axis = 0;
    for (const Value& index : indices) {
      const Compound* slice = compound_of(index, Compound::Kind::Slice);
      if (index.is_none()) {
        added_.push_back(axis - std::ssize(picked_) + std::ssize(added_));
      } else if (index.is_ellipsis()) {
        axis = std::max<int>(axis, rank - std::count_if(&index, indices.data() + indices.size(), takes_axis));
      } else if (axis == rank && slice && std::ranges::all_of(slice->items, &Value::is_none)) {
        // Triton ignores a surplus ':', and kernels apply x[:, None] to values that may be scalars.
      } else if (axis == rank) {
        reject("too many indices for ", builder_.describe(whole),
               whole.dtype.is_pointer() ? "; to reach memory, write tl.load(p + i) or tl.store(p + i, x)" : "");
      } else if (slice) {
        cuts_.push_back({axis, {}, resolve_slice(evaluator, *slice, builder_.shape(whole)[axis])});
        ++axis;
      } else if (compound_of(subscript, Compound::Kind::List)) {
        reject("a tile cannot be indexed by a list of positions; use tl.gather, or write x[i, j] for one element");
      } else {
        picked_.push_back(axis);
        cuts_.push_back({axis++, Given(evaluator, "index", index).operand()});
      }
    }
  }

  Tensor read() const {
    Tensor part = whole_;
    for (const Cut& cut : cuts_) {
      int axis = cut.axis - (builder_.rank(whole_) - builder_.rank(part));
      auto [first, count, step] = cut.selection;
      part = cut.position ? builder_.pick(part, axis, *cut.position, asserts_)
                          : builder_.slice(part, axis, first, count, step);
    }
    return builder_.expand_dims(part, added_);
  }

  /// The whole tile, with `value` in place of this part.
  Tensor replaced(const Operand& value) const {
    Tensor fresh = along_the_wholes_axes(converted(value));
    Tensor is_fresh = builder_.full({}, 1, int1);
    for (const Cut& cut : cuts_) {
      int32_t extent = builder_.shape(whole_)[cut.axis];
      ir::Shape line(builder_.rank(whole_), 1);
      line[cut.axis] = extent;
      Tensor places{builder_.ir.coordinate(line, cut.axis), int32};
      if (cut.position) {
        Tensor position = builder_.tensor(*cut.position);
        if (position.dtype.is_bool()) reject("a condition is not an index; write x = tl.where(condition, value, x)");
        position = builder_.counted_from_start(position, extent);
        is_fresh = both(is_fresh, builder_.binary(Operator::Eq, places, position));
        continue;
      }
      auto [first, count, step] = cut.selection;
      if (count == 1) step = 1;
      if (count == extent && step == 1) continue;
      // A place is in the slice if some whole number of steps, fewer than `count`, leads to it.
      Tensor distance = builder_.binary(Operator::Sub, places, first);
      Tensor steps = builder_.binary(Operator::FloorDiv, distance, step);
      is_fresh = both(is_fresh, builder_.binary(Operator::Eq, builder_.binary(Operator::Mul, steps, step), distance));
      is_fresh = both(is_fresh, builder_.binary(Operator::Lt, builder_.cast(steps, uint32), count));
      ir::Shape spread = builder_.shape(fresh);
      if (std::exchange(spread[cut.axis], extent) > 1)
        fresh = builder_.gather(fresh, builder_.broadcast_to(steps, spread), cut.axis);
    }
    return builder_.where(is_fresh, fresh, whole_);
  }

 private:
  struct Cut {
    int axis;
    std::optional<Operand> position;
    Selection selection;  ///< If there is no position.
  };

  Tensor both(Tensor a, Tensor b) const { return builder_.binary(Operator::And, a, b); }

  Tensor converted(const Operand& value) const {
    DType given = value.is_constant() ? KernelBuilder::natural_dtype(value.number) : value.tensor.dtype;
    if (whole_.dtype.is_pointer() && !given.is_pointer())
      reject("this tile holds pointers; to write where they point, use tl.store");
    if (given.is_float() && !whole_.dtype.is_float())
      reject(builder_.describe(whole_), " would lose this value's fraction; convert one of them with .to()");
    bool is_checked = value.is_constant() || given.is_pointer();
    return builder_.cast(is_checked ? builder_.unify(builder_.zeros({}, whole_.dtype), value).second : value.tensor,
                         whole_.dtype);
  }

  /// It is not broadcast, so that what is the same along an axis need not be moved along it.
  Tensor along_the_wholes_axes(Tensor value) const {
    Tensor part = read();
    ir::Shape shape = builder_.shape(part);
    if (builder_.rank(value) > builder_.rank(part) || builder_.common_shape(shape, builder_.shape(value)) != shape)
      reject("cannot assign ", builder_.describe(value), " to a part of the shape ", describe(shape));
    while (builder_.rank(value) < builder_.rank(part)) value = builder_.expand_dims(value, 0);
    for (size_t i = added_.size(); i-- > 0;) value = builder_.squeeze(value, static_cast<int>(added_[i]));
    return builder_.expand_dims(value, picked_);
  }

  KernelBuilder& builder_;
  Tensor whole_;
  bool asserts_;
  std::vector<Cut> cuts_;
  Integers picked_;  ///< Axes of the whole.
  Integers added_;   ///< Axes of the part.
};

Value index_sequence(Evaluator& evaluator, const Compound& sequence, const Value& index) {
  auto length = static_cast<int64_t>(sequence.items.size());
  if (const Compound* slice = compound_of(index, Compound::Kind::Slice)) {
    auto [first, count, step] = resolve_slice(evaluator, *slice, length);
    Compound part{sequence.kind};
    for (int64_t i = 0; i < count; ++i) part.items.push_back(sequence.items[first + i * step]);
    return part;
  }
  int64_t position = Given(evaluator, "index", index).integer();
  if (position < -length || position >= length) reject("index ", position, " is out of range for ", length, " items");
  return sequence.items[(position + length) % length];
}

}  // namespace

Value Evaluator::subscript(const Value& owner, const Value& index) {
  if (std::optional<Operand> tile = owner.operand()) return TilePart(*this, builder.tensor(*tile), index).read();
  if (owner.items()) return index_sequence(*this, *owner.compound(), index);
  std::optional<Value> method = find_attribute(owner, "__getitem__");
  if (!method) reject(describe(owner), " cannot be indexed");
  return call(*method, {{index}});
}

Value Evaluator::with_part(const Value& owner, const Value& index, const Value& part) {
  if (owner.tensor())
    return TilePart(*this, *owner.tensor(), index).replaced(Given(*this, "the value", part).operand());
  if (!owner.items()) reject("cannot assign to a part of ", describe(owner));
  Value position = folded(index);
  if (!position.number()) reject("the index of a tuple must be a constant integer, not ", describe(position));
  subscript(owner, position);
  Compound changed = *owner.compound();
  changed.items[(position.number()->integer + changed.items.size()) % changed.items.size()] = part;
  Value sequence = std::move(changed);
  spend_on(sequence);
  return sequence;
}

}  // namespace tegula::frontend
