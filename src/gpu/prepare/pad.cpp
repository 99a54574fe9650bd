#include "gpu/prepare/passes.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "ir/float_formats.h"
#include "ir/rewriter.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::gpu {

using namespace ir;

Shape padded(Shape shape) {
  for (int32_t& extent : shape) extent = static_cast<int32_t>(next_power_of_two(extent));
  return shape;
}

namespace {

bool is_ragged(const Type& type) { return padded(type.shape) != type.shape; }

/// The bits that a combiner leaves any value unchanged by, if it is one plain op.
std::optional<uint64_t> identity_of(const Function& function, BlockId region) {
  const Values& arguments = function.block(region).arguments;
  const Op* op = function.definition(function.terminator(region).operands[0]);
  if (arguments.size() != 2 || !op || (op->operands != arguments && op->operands != Values{arguments[1], arguments[0]}))
    return std::nullopt;
  Scalar element = function.type(arguments[0]).element;
  uint64_t sign = uint64_t{1} << (bit_width(element) - 1);
  bool nan_wins = op->get<bool>(Attr::PropagateNan);
  switch (op->code) {
    case Opcode::Add:
    case Opcode::Or:
    case Opcode::Xor:
    case Opcode::UMax: return 0;
    case Opcode::Mul: return 1;
    case Opcode::And:
    case Opcode::UMin: return sign | (sign - 1);
    case Opcode::SMin: return sign - 1;
    case Opcode::SMax: return sign;
    case Opcode::FAdd: return op->get<Rounding>(Attr::Rounding) == Rounding::Down ? 0 : sign;
    case Opcode::FMul: return encode_float(element, 1);
    case Opcode::FMin: return encode_float(element, nan_wins ? HUGE_VAL : NAN);
    case Opcode::FMax: return encode_float(element, nan_wins ? -HUGE_VAL : NAN);
    default: return std::nullopt;
  }
}

class Padder : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  std::vector<Type> padded_types(std::span<const Value> values) const {
    std::vector<Type> types = source_types(values);
    for (Type& type : types) type.shape = padded(type.shape);
    return types;
  }

  /// Which elements of a padded tile are real, as far as one axis can tell.
  Value is_real(const Shape& shape, int axis) {
    if (is_power_of_two(shape[axis])) return builder.constant(Type(Scalar::I1, padded(shape)), 1);
    Value position = builder.coordinate(padded(shape), axis);
    return builder.compare(Compare::Lt, position, builder.integer(target.type(position), shape[axis]));
  }

  /// A mask of the source, and false in the padding.
  Value confine(Value mask, const Shape& shape) {
    for (int axis = 0; axis < shape.size(); ++axis) mask = builder.apply(Opcode::And, {mask, is_real(shape, axis)});
    return mask;
  }

  /// Whether a load has filled a tile's padding with these bits already.
  bool is_padded_with(Value tile, uint64_t bits) const {
    const Op* op = source.definition(tile);
    if (!op) return false;
    if (op->code == Opcode::Transpose || (op->code == Opcode::FCast && bits == 0))
      return is_padded_with(op->operands[0], bits);
    return op->code == Opcode::Load && constant_bits(source, op->operands[2]) == bits;
  }

  /// A tile of the source, with `bits` in its padding along an axis.
  Value fill_padding(Value tile, int axis, uint64_t bits) {
    if (is_padded_with(tile, bits)) return mapped(tile);
    Value is_kept = is_real(source.type(tile).shape, axis);
    return builder.select(is_kept, mapped(tile), builder.constant(target.type(mapped(tile)), bits));
  }

  void rewrite(const Op& op) override {
    Op twin{.code = op.code, .operands = mapped(op.operands), .attributes = op.attributes, .text = op.text};
    if (minds_padding(op)) return combine_with_flags(op, std::move(twin));
    if (hides_padding_from_combiner(op)) {
      std::optional<uint64_t> identity = identity_of(source, op.regions[0]);
      if (!identity) return combine_with_flags(op, std::move(twin));
      twin.operands[0] = fill_padding(op.operands[0], op.get<int>(Attr::Axis), *identity);
    }
    neutralise(op, twin.operands);
    for (BlockId region : op.regions)
      twin.regions.push_back(builder.region(padded_types(source.block(region).arguments),
                                            [&](const Values& arguments) { return inline_block(region, arguments); }));
    map(op.results, builder.create(std::move(twin), padded_types(op.results)));
  }

  void neutralise(const Op& op, Values& operands) {
    auto shape_of = [&](size_t operand) -> const Shape& { return source.type(op.operands[operand]).shape; };
    switch (op.code) {
      case Opcode::Load:
      case Opcode::Store:
      case Opcode::Atomic:
      case Opcode::CompareExchange:
      case Opcode::Histogram: operands[1] = confine(operands[1], shape_of(1)); break;
      case Opcode::Print: operands[0] = confine(operands[0], shape_of(0)); break;
      case Opcode::Assert:
        operands[0] = builder.logical_not(confine(builder.logical_not(operands[0]), shape_of(0)));
        break;
      case Opcode::Dot: {
        // Both factors, since zero times a NaN is a NaN.
        int rank = static_cast<int>(shape_of(0).size());
        operands[0] = fill_padding(op.operands[0], rank - 1, 0);
        operands[1] = fill_padding(op.operands[1], rank - 2, 0);
        break;
      }
      case Opcode::InlineAsm:
        if (op.get(Attr::Impure) && !op.operands.empty() && is_ragged(source.type(op.operands[0])))
          fail(ErrorKind::Unsupported, source.describe(op.location),
               ": impure inline assembly cannot skip padding, so ",
               "its tiles' extents must be powers of two; this one is ", source.type(op.operands[0]));
        break;
      default: break;
    }
  }

  /// Whether a combiner must not even run on padding, where an assert could fail and a loop might never end.
  bool minds_padding(const Op& op) const {
    if (info(op.code).rule != TypeRule::Reduction || !is_ragged(source.type(op.operands[0]))) return false;
    return !std::ranges::all_of(source.block(op.regions[0]).ops,
                                [&](OpId id) { return has_trait(source.op(id).code, Pure | Terminator); });
  }

  /// A forward scan meets the padding last, where it harms only itself.
  bool hides_padding_from_combiner(const Op& op) const {
    if (op.code != Opcode::Reduce && (op.code != Opcode::Scan || !op.get(Attr::Reverse))) return false;
    return !is_power_of_two(source.type(op.operands[0]).shape[op.get(Attr::Axis)]);
  }

  /// Gives any combiner an identity: a flag travels with the values and says whether they are real.
  void combine_with_flags(const Op& op, Op twin) {
    size_t count = op.operands.size();
    const Shape& shape = source.type(op.operands[0]).shape;
    Value flags = is_real(shape, op.get<int>(Attr::Axis));
    twin.operands.push_back(minds_padding(op) ? confine(flags, shape) : flags);
    std::vector<Type> argument_types;
    for (int side = 0; side < 2; ++side)
      for (Value operand : twin.operands) argument_types.emplace_back(target.type(operand).element);

    twin.regions = {builder.region(argument_types, [&](Values arguments) {
      Value has_left = arguments[count];
      Value has_right = arguments.back();
      arguments.pop_back();
      arguments.erase_at(count);
      auto combine = [&] { return inline_block(op.regions[0], arguments); };
      auto skip = [&] { return Values(arguments.from(count)); };
      Values combined = minds_padding(op)
                            ? builder.branch(builder.apply(Opcode::And, {has_left, has_right}), combine, skip)
                            : combine();
      for (size_t i = 0; i < count; ++i)
        combined[i] =
            builder.select(has_left, builder.select(has_right, combined[i], arguments[i]), arguments[count + i]);
      combined.push_back(builder.apply(Opcode::Or, {has_left, has_right}));
      return combined;
    })};
    std::vector<Type> result_types = padded_types(op.results);
    result_types.push_back(result_types[0].with(Scalar::I1));
    Values results = builder.create(std::move(twin), result_types);
    results.pop_back();
    map(op.results, results);
  }
};

}  // namespace

Function pad_to_powers_of_two(const Function& function) {
  bool needed = false;
  function.walk([&](const Op& op) {
    for (Value result : op.results) needed |= is_ragged(function.type(result));
  });
  return needed ? Padder(function).run() : function;
}

}  // namespace tegula::gpu
