#include "gpu/prepare/passes.h"

#include <algorithm>
#include <map>
#include <optional>

#include "analysis/combiners.h"
#include "analysis/views.h"
#include "gpu/guards/launch_terms.h"
#include "gpu/layout/coalescing.h"
#include "gpu/layout/passes.h"
#include "gpu/tma/index_code.h"
#include "ir/rewriter.h"
#include "ir/search.h"

namespace tegula::gpu {
namespace {

using namespace ir;
using analysis::Polynomial;

/// Each thread still moves its first vector element by element, so there must be several.
constexpr int least_vectors_per_thread = 4;

bool is_access(const Op& op) {
  return (op.code == Opcode::Load || op.code == Opcode::Store) && !op.get(Attr::Volatile);
}

/// Whether an op on rotated rows gives the same bits, rotated alike. A row may be cut into equal pieces that are
/// combined place by place.
bool bears_rotation(const Function& function, const Op& op) {
  switch (op.code) {
    case Opcode::Iota:
    case Opcode::Splat: return true;
    case Opcode::Scan: return false;
    case Opcode::Reshape: return function.type(op.operands[0]).rank() == 1 && function.type(op.result()).rank() == 2;
    case Opcode::Reduce: {
      SmallVector<int32_t> order = op.attributes.list(Attr::Order);
      return op.get(Attr::Axis) == 0 && analysis::is_symmetric(function, op) &&
             (order.empty() || order == falling_bits(function.type(op.operands[0]).shape[0]));
    }
    default: return has_trait(op.code, Elementwise | HasRegions | Terminator) || is_access(op);
  }
}

/// The extent of the kernel's positions and accesses, if all are rows of one length and no op minds a rotation.
int32_t common_extent(const Function& function) {
  int32_t extent = 0;
  bool is_free = true;
  auto is_tile = [&](Value value) { return function.type(value).is_tile(); };
  function.walk([&](const Op& op) {
    if (std::ranges::none_of(op.operands, is_tile) && std::ranges::none_of(op.results, is_tile)) return;
    is_free &= bears_rotation(function, op);
    if (op.code != Opcode::Iota && !is_access(op)) return;
    const Shape& shape = function.type(is_access(op) ? op.operands[0] : op.result()).shape;
    if (extent == 0) extent = shape[0];
    is_free &= shape == Shape{extent};
  });
  return is_free ? extent : 0;
}

class RowAligner : public Rewriter {
 public:
  RowAligner(const Function& function, int32_t extent)
      : Rewriter(function), extent_(extent), facts_(function), forms_(function, facts_), terms_(forms_) {}

  bool plan(Team team, Assumptions& assumptions) {
    Claim claim(terms_, forms_);
    bool is_possible = true;
    source.walk([&](const Op& op) {
      if (is_access(op) && source.type(op.operands[0]).is_tile()) is_possible = is_possible && plan(op, claim);
    });
    if (!is_possible || misalignment_.is_zero() || extent_ < least_vectors_per_thread * vector() * team.threads())
      return false;
    if (misalignment_.any_factor([&](analysis::Factor factor) { return !is_known_at_entry(factor.value); }))
      return false;
    claim.commit(assumptions);
    return true;
  }

 private:
  int vector() const { return widest_access_bytes / element_bytes_; }

  bool plan(const Op& access, Claim& claim) {
    int bytes = byte_width(source.type(access.operands[2]).element);
    std::optional<analysis::View> view = analysis::view_of(forms_, access);
    if (!view || view->axes[0].stride != bytes || !view->axes[0].gathered.is_zero()) return false;
    Polynomial address = view->offset + Polynomial(analysis::Factor{view->root});
    Polynomial odd = address.only(
        [&](const analysis::Monomial& part) { return !forms_.divides(widest_access_bytes, Polynomial(part)); });
    if (starts_.empty()) misalignment_ = odd, element_bytes_ = bytes;
    starts_[access.id] = {view->root, view->offset};
    return odd == misalignment_ && bytes == element_bytes_ && bytes <= 4 &&
           facts_.of(view->root).divisibility >= widest_access_bytes && is_prefix(access.operands[1]) &&
           claim.require(view->premises);
  }

  /// Whether a mask is made of scalars and of tests `start + position < bound` whose left side cannot wrap.
  bool is_prefix(Value mask) const {
    const Op* op = source.definition(mask);
    if (!op || op->code == Opcode::Splat) return op != nullptr;
    if (op->code == Opcode::And)
      return std::ranges::all_of(joined_by(source, Opcode::And, mask), [&](Value part) { return is_prefix(part); });
    if (op->code != Opcode::ICmp || op->get<Compare>(Attr::Compare) != Compare::Lt) return false;
    const Op* sum = source.definition(op->operands[0], Opcode::Add);
    auto is = [&](Opcode code) {
      return [this, code](Value value) { return source.definition(value, code) != nullptr; };
    };
    bool counts = sum ? std::ranges::any_of(sum->operands, is(Opcode::Iota)) &&
                            std::ranges::any_of(sum->operands, is(Opcode::Splat))
                      : is(Opcode::Iota)(op->operands[0]);
    return counts && facts_.of(op->operands[0]).axes[0].divisibility_at(extent_) >= extent_ &&
           is(Opcode::Splat)(op->operands[1]);
  }

  bool is_known_at_entry(Value value) const {
    const Op* op = source.definition(value);
    if (!op) return source.block_of(value) == Function::body();
    return has_trait(op->code, Pure) && op->regions.empty() && op->results.size() == 1 &&
           !source.type(value).is_tile() &&
           std::ranges::all_of(op->operands, [&](Value operand) { return is_known_at_entry(operand); });
  }

  Value at_entry(Value value) {
    if (const Op* op = source.definition(value)) {
      for (Value operand : op->operands) at_entry(operand);
      copy(*op);
    }
    return mapped(value);
  }

  Value spread(Value scalar) { return builder.splat(scalar, {extent_}); }
  Value lanes() { return builder.iota(extent_); }

  /// The mask of the lanes past the first vector, where position is lane less shift, in a form that counts by lanes.
  Value by_lanes(Value mask) {
    const Op& op = *source.definition(mask);
    if (op.code == Opcode::Splat) return mapped(mask);
    if (op.code == Opcode::And) return builder.apply(Opcode::And, {by_lanes(op.operands[0]), by_lanes(op.operands[1])});
    Value index = lanes();
    if (const Op* sum = source.definition(op.operands[0], Opcode::Add))
      index = builder.add(index, mapped(sum->operands[source.definition(sum->operands[0], Opcode::Iota) ? 1 : 0]));
    Value bound = builder.resize(mapped(source.definition(op.operands[1])->operands[0]), Scalar::I64);
    Value last = builder.apply_constant(Opcode::Add, builder.add(bound, builder.resize(shift_, Scalar::I64)), -1);
    last = builder.apply_constant(Opcode::SMax, builder.apply_constant(Opcode::SMin, last, INT32_MAX), INT32_MIN);
    return builder.compare(Compare::Le, index, spread(builder.resize(last, Scalar::I32)));
  }

  void split(const Op& access, const std::pair<Value, Polynomial>& start) {
    Value offset = compute(builder, start.second, Scalar::I64, [&](Value value) { return mapped(value); });
    Value boundary = builder.add_ptr(builder.add_ptr(mapped(start.first), offset, 1), shift_, -element_bytes_);
    boundary =
        builder.apply(Opcode::Hint, {boundary}, Attributes().set_list(Attr::Divisibility, Shape{widest_access_bytes}));
    Value is_first = builder.compare(Compare::Lt, lanes(), spread(builder.i32(vector())));

    auto part = [&](Value pointer, Value mask, Value where) {
      Op twin{.code = access.code,
              .operands = {pointer, builder.apply(Opcode::And, {mask, where}), mapped(access.operands[2])},
              .attributes = access.attributes};
      return builder.create(twin, source_types(access.results));
    };
    Values rest = part(builder.add_ptr(spread(boundary), lanes(), element_bytes_), by_lanes(access.operands[1]),
                       builder.logical_not(is_first));
    Values first = part(mapped(access.operands[0]), mapped(access.operands[1]), is_first);
    if (access.code == Opcode::Load) map(access.result(), builder.select(is_first, first[0], rest[0]));
  }

  void rewrite(const Op& op) override {
    if (!shift_) {
      Value bytes = compute(builder, misalignment_, Scalar::I32, [&](Value value) { return at_entry(value); });
      shift_ = builder.apply_constant(Opcode::UDiv, builder.apply_constant(Opcode::And, bytes, widest_access_bytes - 1),
                                      element_bytes_);
    }
    if (op.code == Opcode::Iota)
      return map(op.result(), builder.apply_constant(Opcode::And, builder.sub(lanes(), spread(shift_)), extent_ - 1));
    auto start = starts_.find(op.id);
    start == starts_.end() ? copy(op) : split(op, start->second);
  }

  int32_t extent_;
  analysis::Facts facts_;
  analysis::IndexForms forms_;
  LaunchTerms terms_;
  int element_bytes_ = 1;
  /// The part of the rows' addresses that is not known to be a multiple of 16.
  Polynomial misalignment_;
  /// By access: its root and the bytes from there to position 0.
  std::map<OpId, std::pair<Value, Polynomial>> starts_;
  Value shift_;
};

}  // namespace

std::optional<Function> align_rows(const Function& function, Team team, Assumptions& assumptions) {
  int32_t extent = common_extent(function);
  if (!assumptions.allowed() || extent < least_vectors_per_thread * 4 * team.threads()) return std::nullopt;
  RowAligner aligner(function, extent);
  return aligner.plan(team, assumptions) ? std::optional(aligner.run()) : std::nullopt;
}

}  // namespace tegula::gpu
