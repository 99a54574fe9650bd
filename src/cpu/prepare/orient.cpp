#include "cpu/prepare/orient.h"

#include <algorithm>
#include <utility>

#include "cpu/plan.h"
#include "cpu/prepare/orientation.h"
#include "ir/rewriter.h"
#include "passes/passes.h"

namespace tegula::cpu {
namespace {

using ir::Attr;
using ir::Op;
using ir::Opcode;
using ir::Value;
using ir::Values;

/// A reduction or a scan whose result depends on the order of its steps, and so on the way that its tile lies.
bool is_rounding_fold(const ir::Function& function, const Op& op) {
  auto holds_floats = [&](Value tile) { return is_float(function.type(tile).element); };
  return info(op.code).rule == ir::TypeRule::Reduction && std::ranges::any_of(op.operands, holds_floats);
}

/// Wraps ops in transposes.
class Turner : public ir::Rewriter {
 public:
  using Rewriter::Rewriter;

  bool has_turned() const { return has_turned_; }

 protected:
  static ir::Type turn(ir::Type type, Plane plane) {
    std::swap(type.shape[plane[0]], type.shape[plane[1]]);
    return type;
  }

  Value turn(Value tile, Plane plane) {
    has_turned_ = true;
    const ir::Type& type = builder.type(tile);
    if (std::ranges::count_if(type.shape, [](int32_t extent) { return extent > 1; }) < 2)
      return builder.reshape(tile, turn(type, plane).shape);
    return builder.transpose(tile, swapping(type.shape.size(), plane[0], plane[1]));
  }
  Value turn(Value tile) { return turn(tile, *plane_of(builder.type(tile).shape)); }

  void rewrite_turned(const Op& op, Plane plane) {
    Op twin{.code = op.code, .attributes = op.attributes, .text = op.text};
    for (Value operand : op.operands) twin.operands.push_back(turn(mapped(operand), plane));
    for (ir::BlockId region : op.regions) twin.regions.push_back(copy_region(region));
    auto axis = op.get<int>(Attr::Axis);
    if (op.code == Opcode::Dot) {
      std::swap(twin.operands[0], twin.operands[1]);
      twin.attributes.set({Attr::LhsUnsigned, op.get(Attr::RhsUnsigned)});
      twin.attributes.set({Attr::RhsUnsigned, op.get(Attr::LhsUnsigned)});
    } else if (info(op.code).rule == ir::TypeRule::Reduction || info(op.code).rule == ir::TypeRule::Shaping) {
      axis = swapping(source.type(op.operands[0]).shape.size(), plane[0], plane[1])[axis];
      twin.attributes.set({Attr::Axis, axis});
    }

    std::vector<ir::Type> types = source_types(op.results);
    for (ir::Type& type : types) {
      if (op.code != Opcode::Reduce) {
        type = turn(type, plane);
      } else {
        type.shape = builder.type(twin.operands[0]).shape;
        type.shape.erase_at(axis);
      }
    }
    Values results = builder.create(std::move(twin), types);
    // What a reduction leaves has one long axis.
    for (size_t i = 0; i < results.size(); ++i)
      map(op.results[i], op.code == Opcode::Reduce ? builder.reshape(results[i], source.type(op.results[i]).shape)
                                                   : turn(results[i], plane));
  }

 private:
  bool has_turned_ = false;
};

class FoldTurner : public Turner {
 public:
  FoldTurner(const ir::Function& function, std::vector<bool> turned) : Turner(function), turned_(std::move(turned)) {}

 private:
  void rewrite(const Op& op) override {
    turned_[op.id.index] ? rewrite_turned(op, *plane_of(source.type(op.operands[0]).shape)) : copy(op);
  }

  std::vector<bool> turned_;  ///< By op.
};

class Orienter : public Turner {
 public:
  Orienter(const ir::Function& function, int lanes, Folds folds)
      : Turner(function), orientation_(function, lanes), folds_(folds) {}

 private:
  void rewrite(const Op& op) override {
    if (op.code == Opcode::For || op.code == Opcode::While || op.code == Opcode::If) return rewrite_control(op);
    if (op.code == Opcode::Load || op.code == Opcode::Store) {
      if (std::optional<int> adjacent = orientation_.adjacent_axis(op)) {
        int last = vector_axis(source.type(op.operands[0]).shape);
        return *adjacent < last ? rewrite_turned(op, {*adjacent, last}) : copy(op);
      }
    }
    if (folds_ == Folds::Settled && is_rounding_fold(source, op)) return copy(op);
    Value anchor = orientation_.anchor(op);
    if (!orientation_.is_turned(anchor) || op.code == Opcode::Transpose) return copy(op);
    if (!keeps_order(source, op)) return rewrite_turned(op, *plane_of(source.type(anchor).shape));
    Plane plane = *plane_of(source.type(op.result()).shape);
    Value moved = builder.reshape(turn(mapped(op.operands[0])), turn(source.type(op.result()), plane).shape);
    map(op.result(), turn(moved, plane));
  }

  /// Turns those values at the end of a list whose counterparts among an op's results are turned.
  Values turn_carried(const Op& op, Values values) {
    for (size_t i = 1; i <= std::min(op.results.size(), values.size()); ++i)
      if (orientation_.is_turned(op.results[op.results.size() - i]))
        values[values.size() - i] = turn(values[values.size() - i]);
    return values;
  }

  std::vector<ir::Type> carried_types(const Op& op, const Values& values) const {
    std::vector<ir::Type> types = source_types(values);
    for (size_t i = 1; i <= std::min(op.results.size(), types.size()); ++i)
      if (ir::Type& type = types[types.size() - i]; orientation_.is_turned(op.results[op.results.size() - i]))
        type = turn(type, *plane_of(type.shape));
    return types;
  }

  void rewrite_control(const Op& op) {
    Op twin{.code = op.code, .operands = mapped(op.operands), .attributes = op.attributes};
    if (op.code != Opcode::If) twin.operands = turn_carried(op, twin.operands);
    for (ir::BlockId region : op.regions) {
      twin.regions.push_back(builder.region(carried_types(op, source.block(region).arguments), [&](const Values& in) {
        return turn_carried(op, inline_block(region, turn_carried(op, in)));
      }));
    }
    map(op.results, turn_carried(op, builder.create(std::move(twin), carried_types(op, op.results))));
  }

  Orientation orientation_;
  Folds folds_;
};

}  // namespace

ir::Function orient(const ir::Function& function, int lanes, Folds folds) {
  Orienter orienter(function, lanes, folds);
  ir::Function oriented = orienter.run();
  return orienter.has_turned() ? passes::hoist_invariants(oriented) : std::move(oriented);
}

ir::Function settle_folds(const ir::Function& kernel, int lanes,
                          const std::function<ir::Function(const ir::Function&)>& prepare) {
  // Passes keep an op's location, so in this copy a fold's line says which of the kernel's ops it is.
  ir::Function traced = kernel;
  kernel.walk([&](const Op& op) {
    if (is_rounding_fold(kernel, op)) traced.op(op.id).location.line = op.id.index;
  });
  ir::Function prepared = prepare(traced);
  Orientation orientation(prepared, lanes);
  std::vector<bool> turned(kernel.op_count());
  prepared.walk([&](const Op& op) {
    if (is_rounding_fold(prepared, op)) turned.at(op.location.line) = orientation.is_turned(orientation.anchor(op));
  });
  return FoldTurner(kernel, std::move(turned)).run();
}

}  // namespace tegula::cpu
