#include "analysis/index_forms.h"

#include <algorithm>
#include <bit>
#include <functional>

namespace tegula::analysis {

using namespace ir;

namespace {

// Addresses are small polynomials. These limits stop the reading of hashes and other long integer computations.
constexpr size_t max_monomials = 32;
constexpr size_t max_degree = 6;
constexpr size_t max_premises = 24;
constexpr int max_coefficient_bits = 48;
constexpr int max_depth = 100;

bool is_small(const IndexForm& form) {
  const auto& monomials = form.value.monomials();
  return monomials.size() <= max_monomials && form.premises.size() <= max_premises &&
         form.value.coefficients_fit(max_coefficient_bits) &&
         std::ranges::all_of(monomials, [](const Monomial& m) { return m.factors.size() <= max_degree; });
}

template <typename T>
void add_once(std::vector<T>& items, const T& item) {
  if (std::ranges::find(items, item) == items.end()) items.push_back(item);
}

std::optional<IndexForm> combine(std::optional<IndexForm> lhs, const std::optional<IndexForm>& rhs, auto operation) {
  if (!lhs || !rhs) return std::nullopt;
  lhs->value = operation(lhs->value, rhs->value);
  lhs->inherit(*rhs);
  return lhs;
}

/// The signed values of a type. An interval says "everything" when it overflows, so for 64 bits this is a little less.
Interval signed_values(Scalar type) {
  return bit_width(type) < 64 ? Interval::of_width(bit_width(type)) : Interval{INT64_MIN + 1, INT64_MAX - 1};
}

}  // namespace

void IndexForm::inherit(const IndexForm& other) {
  for (const Premise& premise : other.premises) add_once(premises, premise);
  for (const Promise& promise : other.promises) add_once(promises, promise);
}

IndexForm IndexForm::on_axes(std::span<const int32_t> axes) const {
  IndexForm moved{value.on_axes(axes), {}, promises};
  for (const Premise& premise : premises) moved.premises.push_back({premise.value.on_axes(axes), premise.range});
  return moved;
}

IndexForms::IndexForms(const Function& function, const Facts& facts)
    : function_(function), facts_(facts), from_memory_(function.value_count()) {
  function.walk([&](const Op& op) {
    bool computed = op.regions.empty() && has_trait(op.code, Pure) &&
                    std::ranges::none_of(op.operands, [&](Value operand) { return from_memory_[operand.index]; });
    for (Value result : op.results) from_memory_[result.index] = !computed;
    for (BlockId region : op.regions)
      for (Value argument : function.block(region).arguments) from_memory_[argument.index] = true;
    if (op.code == Opcode::For)
      from_memory_[function.block(op.regions[0]).arguments[0].index] = from_memory_[op.operands[0].index];
  });
}

const std::optional<IndexForm>& IndexForms::wrapped(Value value) {
  if (auto known = forms_.find(value.index); known != forms_.end()) return known->second;
  std::optional<IndexForm> form;
  const Op* op = function_.definition(value);
  if (op && function_.type(value).element != Scalar::I1 && depth_ < max_depth) {
    ++depth_;
    form = expand(*op);
    --depth_;
  }
  return forms_[value.index] = form && is_small(*form) ? std::move(form) : as_factor(value);
}

std::optional<IndexForm> IndexForms::exact(Value value) {
  std::optional<IndexForm> form = wrapped(value);
  if (!form) return form;
  const Type& type = function_.type(value);
  const auto& monomials = form->value.monomials();
  bool is_one_value = monomials.size() == 1 && monomials[0].coefficient == 1 && monomials[0].factors.size() == 1;
  if (is_one_value && range(form->value).fits(bit_width(type.element))) return form;

  require(*form, form->value, signed_values(type.element));
  // No launch can check a premise on what memory holds, and the value itself needs none.
  return !form->premises.empty() && !type.is_tile() && from_memory_[value.index] ? as_factor(value) : form;
}

std::optional<Division> IndexForms::division(Value value) {
  const Op* op = function_.definition(value);
  if (!op || function_.type(value).is_tile()) return std::nullopt;
  if (op->code == Opcode::SDiv || op->code == Opcode::UDiv)
    return Division{*exact(op->operands[0]), *exact(op->operands[1]), op->code == Opcode::SDiv};
  int64_t amount = op->code == Opcode::LShr ? constant_integer(function_, op->operands[1]).value_or(0) : 0;
  if (amount < 1 || amount >= std::min(bit_width(function_.type(value).element), max_coefficient_bits)) return {};
  return Division{*exact(op->operands[0]), {int64_t{1} << amount}, false};
}

std::optional<IndexForm> IndexForms::as_factor(Value value) const {
  const Shape& shape = function_.type(value).shape;
  Factor factor{value};
  for (int32_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) continue;
    if (!factor.is_scalar()) return std::nullopt;
    factor.axis = axis;
  }
  if (!shape.empty() && factor.is_scalar()) return std::nullopt;
  return IndexForm{Polynomial(factor)};
}

std::optional<IndexForm> IndexForms::expand(const Op& op) {
  const Values& in = op.operands;
  switch (op.code) {
    case Opcode::Constant:
      if (!is_integer(function_.type(op.result()).element)) return std::nullopt;
      return IndexForm{*constant_integer(function_, op.result())};
    case Opcode::Iota: {
      int32_t extent = function_.type(op.result()).shape[0];
      return extent == 1 ? IndexForm() : IndexForm{Polynomial(Factor::position(0, extent))};
    }
    case Opcode::Add: return combine(wrapped(in[0]), wrapped(in[1]), std::plus());
    case Opcode::Sub: return combine(wrapped(in[0]), wrapped(in[1]), std::minus());
    case Opcode::Mul: return combine(wrapped(in[0]), wrapped(in[1]), std::multiplies());
    case Opcode::Shl: {
      int64_t amount = constant_integer(function_, in[1]).value_or(-1);
      if (amount < 0 || amount >= max_coefficient_bits) return std::nullopt;
      return combine(wrapped(in[0]), IndexForm{int64_t{1} << amount}, std::multiplies());
    }
    case Opcode::AddPtr: {
      // Only an offset that is widened can wrap where the address does not.
      auto offset = function_.type(in[1]).element == Scalar::I64 ? wrapped(in[1]) : exact(in[1]);
      return combine(wrapped(in[0]), offset,
                     [&](const Polynomial& base, const Polynomial& by) { return base + by * op.get(Attr::Scale); });
    }
    case Opcode::SExt:
    case Opcode::ZExt: {
      if (function_.type(in[0]).element == Scalar::I1) return std::nullopt;
      std::optional<IndexForm> form = exact(in[0]);
      if (form && op.code == Opcode::ZExt) require(*form, form->value, {0, INT64_MAX});
      return form;
    }
    case Opcode::Trunc: return wrapped(in[0]);
    case Opcode::Splat:
      // The parts of an integer from memory have no known bounds, while the whole at least fits its type.
      if (from_memory_[in[0].index] && function_.type(in[0]).element == Scalar::I32) return as_factor(in[0]);
      return wrapped(in[0]);
    case Opcode::Hint: return expand_hint(op);
    default: {
      auto axes = moved_axes(function_, op);
      if (!axes || !wrapped(in[0])) return std::nullopt;
      return wrapped(in[0])->on_axes(*axes);
    }
  }
}

std::optional<IndexForm> IndexForms::expand_hint(const Op& op) {
  std::optional<IndexForm> form = wrapped(op.operands[0]);
  if (!form || form->value.any_factor(std::mem_fn(&Factor::is_index))) return form;
  // A tile's first element starts a group along every axis.
  const ValueFacts& facts = facts_.of(op.result());
  Promise promise{form->value.scalar_part(), facts.divisibility};
  for (const AxisFacts& axis : facts.axes) promise.divisor = std::max(promise.divisor, axis.divisibility);
  if (!divides(promise.divisor, promise.value)) add_once(form->promises, promise);
  return form;
}

Interval IndexForms::range(const Polynomial& polynomial) const {
  Interval sum = Interval::of(0);
  for (const Monomial& monomial : polynomial.monomials()) {
    Interval product = Interval::of(monomial.coefficient);
    for (Factor factor : monomial.factors)
      product = product * (factor.is_position() ? Interval{0, factor.extent - 1} : facts_.of(factor.value).range);
    sum = sum + product;
  }
  return sum;
}

void IndexForms::require(IndexForm& form, const Polynomial& value, Interval wanted) const {
  if (!range(value).within(wanted.least, wanted.most)) add_once(form.premises, {value, wanted});
}

int64_t IndexForms::divisibility(const Monomial& monomial) const {
  int zeros = std::countr_zero(static_cast<uint64_t>(monomial.coefficient));
  for (Factor factor : monomial.factors)
    if (factor.value) zeros += std::countr_zero(static_cast<uint64_t>(facts_.of(factor.value).divisibility));
  return std::min(int64_t{1} << std::min(zeros, 62), max_divisibility);
}

bool IndexForms::divides(int64_t divisor, const Polynomial& polynomial, std::span<const Promise> promises) const {
  auto in_doubt = [&](const Polynomial& sum, int64_t by) {
    return sum.only([&](const Monomial& monomial) { return divisibility(monomial) < by; });
  };
  Polynomial rest = in_doubt(polynomial, divisor);
  for (const Promise& promise : promises) {
    // Take away those multiples of the promised sum that the divisor divides.
    Polynomial promised = in_doubt(promise.value, promise.divisor);
    if (promised.is_zero()) continue;
    Polynomial times = rest.quotient(promised.monomials().back()).only([&](const Monomial& monomial) {
      return divisibility(monomial) * promise.divisor >= divisor;
    });
    rest = in_doubt(rest - times * promised, divisor);
  }
  return rest.is_zero();
}

std::optional<SmallVector<int32_t>> moved_axes(const Function& function, const Op& op) {
  if (op.code != Opcode::Broadcast && op.code != Opcode::Transpose && op.code != Opcode::Reshape) return std::nullopt;
  const Shape& from = function.type(op.operands[0]).shape;
  const Shape& to = function.type(op.result()).shape;
  SmallVector<int32_t> listed = op.attributes.list(Attr::Axes);
  SmallVector<int32_t> axes(from.size(), -1);
  int32_t next = 0;
  for (int32_t axis = 0; axis < from.size(); ++axis) {
    if (from[axis] == 1) continue;
    if (op.code == Opcode::Broadcast) {
      axes[axis] = listed[axis];
    } else if (op.code == Opcode::Transpose) {
      axes[axis] = static_cast<int32_t>(std::ranges::find(listed, axis) - listed.begin());
    } else {
      while (next < to.size() && to[next] == 1) ++next;
      if (next == to.size() || to[next] != from[axis]) return std::nullopt;
      axes[axis] = next++;
    }
  }
  return axes;
}

}  // namespace tegula::analysis
