#include "gpu/retile/passes.h"

#include <algorithm>

#include "gpu/retile/axis_resizer.h"
#include "support/bits.h"

namespace tegula::gpu {
namespace {

using namespace ir;

/// By how much an integer grows from one program to the next, and from one element of a vector to the next.
struct Slopes {
  int64_t by_program = 0;
  int64_t by_element = 0;
};

/// Finds the vectors of integers that continue where the previous program's end.
class Continuity {
 public:
  Continuity(const Function& function, Neighbours neighbours)
      : function_(function), id_(neighbours.differences_in(function)) {}

  bool depends_on_id(Value value) const { return id_.reaches(value); }
  bool is_invariant(Value value) const { return !function_.type(value).is_tile() && !depends_on_id(value); }

  /// Whether a form cannot be traced through a reshape, but is the same for all programs, as a table of shifts is.
  bool repeats(const Op& op, Form form) const {
    return op.code == Opcode::Reshape && !depends_on_id(op.result()) && !before_reshape(function_, op, form);
  }

  bool continues(Value value) const {
    const Type& type = function_.type(value);
    std::optional<Slopes> slopes = type.rank() == 1 && depends_on_id(value) ? slopes_of(value) : std::nullopt;
    return slopes && slopes->by_program == slopes->by_element * type.shape[0];
  }

  /// The scalars that such a vector is made of, besides the id.
  Values offsets_of(Value value) const {
    if (is_invariant(value)) return {value};
    Values offsets;
    for (Value operand : function_.definition(value)->operands) offsets.append(offsets_of(operand));
    return offsets;
  }

 private:
  /// Widening does not commute with a sum that wraps. A multiple of a power of two, plus less than that, never does.
  bool widens_evenly(Value narrow) const {
    const Op* op = function_.definition(narrow);
    if (!op) return false;
    auto is_scaling = [&] {
      return op->code == Opcode::Shl || is_power_of_two(constant_integer(function_, op->operands[1]).value_or(0));
    };
    switch (op->code) {
      case Opcode::Iota:
      case Opcode::ProgramId: return true;
      case Opcode::Hint:
      case Opcode::Splat: return widens_evenly(op->operands[0]);
      case Opcode::Shl:
      case Opcode::Mul: return is_scaling() && function_.definition(op->operands[0], Opcode::ProgramId);
      default: return false;
    }
  }

  std::optional<Slopes> slopes_of(Value value, int depth = 0) const {
    constexpr int deepest = 8, widest_factor = 16;
    if (is_invariant(value)) return Slopes();
    const Op* op = function_.definition(value);
    if (!op || depth > deepest || bit_width(function_.type(value).element) < 32) return std::nullopt;
    if (op->code == Opcode::Iota) return Slopes{0, 1};
    if (op->code == Opcode::ProgramId) return Slopes{1, 0};
    auto operand = [&](size_t which) { return slopes_of(op->operands[which], depth + 1); };
    switch (op->code) {
      case Opcode::Hint:
      case Opcode::Splat: return operand(0);
      case Opcode::SExt:
      case Opcode::ZExt: return widens_evenly(op->operands[0]) ? operand(0) : std::nullopt;
      case Opcode::Add: {
        std::optional<Slopes> lhs = operand(0), rhs = operand(1);
        if (!lhs || !rhs) return std::nullopt;
        return Slopes{lhs->by_program + rhs->by_program, lhs->by_element + rhs->by_element};
      }
      case Opcode::Shl:
      case Opcode::Mul: {
        std::optional<Slopes> lhs = operand(0);
        int64_t factor = constant_integer(function_, op->operands[1]).value_or(-1);
        if (op->code == Opcode::Shl) factor = factor >= 0 && factor < widest_factor ? 1 << factor : -1;
        if (!lhs || factor < 0 || (lhs->by_program | lhs->by_element | factor) >> widest_factor != 0)
          return std::nullopt;
        return Slopes{lhs->by_program * factor, lhs->by_element * factor};
      }
      default: return std::nullopt;
    }
  }

  const Function& function_;
  analysis::Influence id_;
};

class Joiner : public AxisResizer {
 public:
  Joiner(const Function& function, const AxisForms& forms, const Continuity& continuity, Neighbours neighbours,
         Assumptions& assumptions)
      : AxisResizer(function, forms),
        continuity_(continuity),
        neighbours_(neighbours),
        assumptions_(assumptions),
        first_(neighbours.first_id(builder)) {}

 private:
  int32_t resized(int32_t extent) const override { return extent * neighbours_.count; }

  /// The first program's vector, continued.
  Value continued(Value value) {
    if (continuity_.is_invariant(value)) return twin(value, whole);
    const Op& op = *source.definition(value);
    Type type = source.type(value);
    if (op.code == Opcode::ProgramId) return first_;
    if (op.code == Opcode::Hint) return continued(op.operands[0]);
    if (type.is_tile()) type.shape[0] = resized(type.shape[0]);
    Values operands;
    for (Value operand : op.operands) operands.push_back(continued(operand));
    return builder.create(op.code, operands, type);
  }

  Value repeated(Value value, Form form) {
    Shape shape = source.type(value).shape, stacked, axes;
    for (int axis = 0; axis < std::ssize(shape); ++axis) {
      if (axis == form) stacked.push_back(neighbours_.count);
      axes.push_back(static_cast<int32_t>(stacked.size()));
      stacked.push_back(shape[axis]);
    }
    return builder.reshape(builder.broadcast(twin(value, whole), stacked, axes), shape_in(shape, form));
  }

  std::optional<Value> locate(const Op& op, Form form) override {
    if (form == whole || op.results.empty()) return std::nullopt;
    if (continuity_.continues(op.result())) return continued(op.result());
    if (continuity_.repeats(op, form)) return repeated(op.result(), form);
    if (op.code != Opcode::Iota) return std::nullopt;
    int32_t extent = source.type(op.result()).shape[0];
    return builder.apply_constant(Opcode::URem, builder.iota(resized(extent)), extent);
  }

  /// In the form of an array's edge, which a tensor map can check.
  std::optional<Value> own_elements(const Op&, const Shape& shape, Form form) override {
    if (form == whole || neighbours_.extent_parameter < 0) return std::nullopt;
    Term argument{.kind = Term::Kind::Argument, .bits = 32, .number = neighbours_.extent_parameter};
    assumptions_.add_guard({assumptions_.add_term(argument), 1, INT32_MAX / shape[form] - neighbours_.count});
    Shape line{resized(shape[form])};
    auto start_of = [&](Value id) { return builder.splat(builder.apply_constant(Opcode::Mul, id, shape[form]), line); };
    Value position = builder.add(start_of(first_), builder.iota(line[0]));
    Value end = start_of(neighbours_.extent_in(target));
    return builder.broadcast(builder.compare(Compare::Lt, position, end), shape_in(shape, form), Shape{form});
  }

  const Continuity& continuity_;
  Neighbours neighbours_;
  Assumptions& assumptions_;
  Value first_;
};

}  // namespace

Function join_programs(const Function& function, Neighbours neighbours, Assumptions& assumptions) {
  Continuity continuity(function, neighbours);
  auto shortcut = [&](Value value, Form form) -> std::optional<Values> {
    const Op& op = *function.definition(value);
    if (op.code == Opcode::ProgramId && continuity.depends_on_id(value))
      throw Obstacle{op.location, "the id does more than to put their tiles end to end"};
    if (form != whole && continuity.repeats(op, form)) return Values{value};
    return form == 0 && continuity.continues(value) ? std::optional(continuity.offsets_of(value)) : std::nullopt;
  };
  AxisForms forms(function, 1, shortcut);
  for (const Op* write : writes_of(function))
    for (Form axis = 0, rank = function.type(write->operands[0]).rank();; ++axis) {
      if (rank == 0) throw Obstacle{write->location, "each writes a scalar"};
      try {
        AxisForms tried = forms;
        tried.add_effect(*write, axis);
        forms = std::move(tried);
        break;
      } catch (const Obstacle&) {
        if (axis + 1 == rank) throw;
      }
    }
  return Joiner(function, forms, continuity, neighbours, assumptions).run();
}

}  // namespace tegula::gpu
