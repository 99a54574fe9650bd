#include "ir/evaluate.h"

#include <algorithm>
#include <bit>
#include <cfenv>
#include <cmath>

#include "ir/float_formats.h"
#include "support/bits.h"
#include "support/error.h"

namespace tegula::ir {
namespace {

using Word = uint64_t;

/// The elements that an op works on.
struct Elements {
  std::span<const Word* const> operands;
  Word* results;
  size_t count;

  /// Stores `encode(compute(decode(operand)...))`, for as many operands as `compute` takes.
  template <typename Decode, typename Compute, typename Encode>
  void map(Decode decode, Compute compute, Encode encode) const {
    using Number = decltype(decode(Word{}));
    const Word* a = operands[0];
    if constexpr (std::is_invocable_v<Compute, Number>) {
      for (size_t i = 0, n = count; i < n; ++i) results[i] = encode(compute(decode(a[i])));
    } else if constexpr (std::is_invocable_v<Compute, Number, Number>) {
      const Word* b = operands[1];
      for (size_t i = 0, n = count; i < n; ++i) results[i] = encode(compute(decode(a[i]), decode(b[i])));
    } else {
      const Word* b = operands[1];
      const Word* c = operands[2];
      for (size_t i = 0, n = count; i < n; ++i) results[i] = encode(compute(decode(a[i]), decode(b[i]), decode(c[i])));
    }
  }
};

template <typename Number, typename Decode>
void compare(Compare how, Decode decode, const Elements& elements) {
  auto test = [&](auto holds) { elements.map(decode, holds, [](bool truth) { return Word{truth}; }); };
  switch (how) {
    case Compare::Eq: return test([](Number a, Number b) { return a == b; });
    case Compare::Ne: return test([](Number a, Number b) { return a != b; });
    case Compare::Lt:
    case Compare::ULt: return test([](Number a, Number b) { return a < b; });
    case Compare::Le:
    case Compare::ULe: return test([](Number a, Number b) { return a <= b; });
    case Compare::Gt:
    case Compare::UGt: return test([](Number a, Number b) { return a > b; });
    case Compare::Ge:
    case Compare::UGe: return test([](Number a, Number b) { return a >= b; });
  }
}

void evaluate_bits(const Op& op, int width, int result_width, const Elements& elements) {
  auto as_unsigned = [](Word bits) { return bits; };
  auto as_signed = [width](Word bits) { return sign_extend(bits, width); };
  auto wrap = [mask = low_bits(~Word{0}, result_width)](auto number) { return static_cast<Word>(number) & mask; };
  auto on_unsigned = [&](auto compute) { elements.map(as_unsigned, compute, wrap); };
  auto on_signed = [&](auto compute) { elements.map(as_signed, compute, wrap); };
  const Word limit = width;
  const Word sign = Word{1} << (width - 1);

  switch (op.code) {
    case Opcode::Add: return on_unsigned([](Word a, Word b) { return a + b; });
    case Opcode::Sub: return on_unsigned([](Word a, Word b) { return a - b; });
    case Opcode::Mul: return on_unsigned([](Word a, Word b) { return a * b; });
    case Opcode::UMulHigh: return on_unsigned([=](Word a, Word b) { return static_cast<__uint128_t>(a) * b >> width; });
    case Opcode::SDiv:
      return on_signed([](int64_t a, int64_t b) -> Word {
        return b == 0 ? 0 : b == -1 ? -static_cast<Word>(a) : a / b;
      });
    case Opcode::SRem: return on_signed([](int64_t a, int64_t b) { return b == 0 || b == -1 ? 0 : a % b; });
    case Opcode::UDiv: return on_unsigned([](Word a, Word b) { return b == 0 ? 0 : a / b; });
    case Opcode::URem: return on_unsigned([](Word a, Word b) { return b == 0 ? 0 : a % b; });
    case Opcode::And: return on_unsigned([](Word a, Word b) { return a & b; });
    case Opcode::Or: return on_unsigned([](Word a, Word b) { return a | b; });
    case Opcode::Xor: return on_unsigned([](Word a, Word b) { return a ^ b; });
    case Opcode::Shl: return on_unsigned([=](Word a, Word by) { return by < limit ? a << by : 0; });
    case Opcode::LShr: return on_unsigned([=](Word a, Word by) { return by < limit ? a >> by : 0; });
    case Opcode::AShr: return on_unsigned([=](Word a, Word by) { return as_signed(a) >> std::min(by, limit - 1); });
    case Opcode::SMin: return on_signed([](int64_t a, int64_t b) { return std::min(a, b); });
    case Opcode::SMax: return on_signed([](int64_t a, int64_t b) { return std::max(a, b); });
    case Opcode::UMin: return on_unsigned([](Word a, Word b) { return std::min(a, b); });
    case Opcode::UMax: return on_unsigned([](Word a, Word b) { return std::max(a, b); });
    case Opcode::PopCount: return on_unsigned([](Word a) { return std::popcount(a); });
    case Opcode::LeadingZeros: return on_unsigned([=](Word a) { return std::countl_zero(a) - (64 - width); });
    case Opcode::FNeg: return on_unsigned([=](Word a) { return a ^ sign; });
    case Opcode::FAbs: return on_unsigned([=](Word a) { return a & ~sign; });
    case Opcode::Select: return on_unsigned([](Word holds, Word a, Word b) { return holds ? a : b; });
    case Opcode::SExt: return on_signed([](int64_t a) { return a; });
    case Opcode::Trunc:
    case Opcode::ZExt:
    case Opcode::Bitcast: return on_unsigned([](Word a) { return a; });
    case Opcode::AddPtr: {
      auto scale = op.get<Word>(Attr::Scale);
      return on_unsigned([=](Word pointer, Word offset) { return pointer + scale * as_signed(offset); });
    }
    case Opcode::ICmp: {
      auto how = op.get<Compare>(Attr::Compare);
      return how >= Compare::ULt ? compare<Word>(how, as_unsigned, elements)
                                 : compare<int64_t>(how, as_signed, elements);
    }
    default: TEGULA_UNREACHABLE();
  }
}

// A result that is rounded to a double and then to a narrower format may differ from one rounded once, unless the
// double is made odd whenever it is inexact. Sums, products, quotients and roots of narrow floats need no such care.

double fma_rounded_to_odd(double a, double b, double addend) {
  double product = a * b;  // Exact, for factors narrower than a double.
  double sum = product + addend;
  double part = sum - product;
  double error = (product - (sum - part)) + (addend - part);
  if (!std::isfinite(sum) || error == 0 || std::bit_cast<Word>(sum) & 1) return sum;
  return std::nextafter(sum, error * HUGE_VAL);
}

double integer_rounded_to_odd(Word magnitude) {
  constexpr Word tail = (1 << 11) - 1;
  if (magnitude >> 53 && magnitude & tail) magnitude = (magnitude & ~tail) | (tail + 1);
  return static_cast<double>(magnitude);
}

/// As on GPUs, -0 is below +0, so that the extreme of a tile does not depend on its layout.
template <typename Real>
bool is_below(Real a, Real b) {
  return a < b || (a == b && std::signbit(a));
}

template <typename Real>
Real extreme(Real a, Real b, bool take_first, bool propagate_nan) {
  if (std::isnan(a)) return propagate_nan ? a : b;
  if (std::isnan(b)) return propagate_nan ? b : a;
  return take_first ? a : b;
}

/// Arithmetic in `Real`, which rounds as the host is set to.
template <typename Real, typename Decode, typename Encode>
void evaluate_real(const Op& op, Decode decode, Encode encode, const Elements& elements) {
  auto apply = [&](auto compute) { elements.map(decode, compute, encode); };
  bool nan_wins = op.get<bool>(Attr::PropagateNan);
  switch (op.code) {
    case Opcode::FAdd: return apply([](Real a, Real b) { return a + b; });
    case Opcode::FSub: return apply([](Real a, Real b) { return a - b; });
    case Opcode::FMul: return apply([](Real a, Real b) { return a * b; });
    case Opcode::FDiv: return apply([](Real a, Real b) { return a / b; });
    case Opcode::FRem: return apply([](Real a, Real b) { return std::fmod(a, b); });
    case Opcode::Fma: return apply([](Real a, Real b, Real c) { return std::fma(a, b, c); });
    case Opcode::FMin: return apply([=](Real a, Real b) { return extreme(a, b, is_below(a, b), nan_wins); });
    case Opcode::FMax: return apply([=](Real a, Real b) { return extreme(a, b, is_below(b, a), nan_wins); });
    case Opcode::Round: return apply([](Real a) { return std::nearbyint(a); });
    case Opcode::Sqrt: return apply([](Real a) { return std::sqrt(a); });
    case Opcode::Rsqrt: return apply([](Real a) { return static_cast<Real>(1 / std::sqrt(double{a})); });
    case Opcode::Exp2: return apply([](Real a) { return std::exp2(a); });
    case Opcode::Exp: return apply([](Real a) { return std::exp(a); });
    case Opcode::FCast: return apply([](Real a) { return a; });
    case Opcode::FCmp: return compare<Real>(op.get<Compare>(Attr::Compare), decode, elements);
    default: TEGULA_UNREACHABLE();
  }
}

Word saturate(double number, int width, bool is_signed) {
  if (std::isnan(number)) return 0;
  int value_bits = width - is_signed;
  double bound = std::ldexp(1.0, value_bits);
  Word largest = low_bits(~Word{0}, value_bits);
  if (number >= bound) return largest;
  if (number > -1) return static_cast<Word>(std::fabs(number));
  if (!is_signed) return 0;
  return low_bits(number <= -bound ? ~largest : static_cast<int64_t>(number), width);
}

/// Out of line, so that no arithmetic moves across the change of the host's rounding.
[[gnu::noinline]] void evaluate_floats(const Op& op, Scalar operand, Scalar result, const Elements& elements) {
  auto rounding = op.get<Rounding>(Attr::Rounding);
  auto decode = [=](Word bits) { return decode_float(operand, bits); };
  auto encode = [=](double number) { return encode_float(result, number, rounding); };
  auto as_is = [](Word bits) { return bits; };

  if (op.code == Opcode::FToS || op.code == Opcode::FToU) {
    return elements.map(
        decode, [&](double a) { return saturate(a, bit_width(result), op.code == Opcode::FToS); }, as_is);
  }
  if (op.code == Opcode::SToF || op.code == Opcode::UToF) {
    auto convert = [&](Word bits) {
      if (bits == 0) return 0.0;  // Converting it as unsigned would give -0 while the host rounds down.
      int64_t number = sign_extend(bits, bit_width(operand));
      if (op.code == Opcode::UToF || number >= 0)
        return result == Scalar::F64 ? static_cast<double>(bits) : integer_rounded_to_odd(bits);
      return result == Scalar::F64 ? static_cast<double>(number) : -integer_rounded_to_odd(-static_cast<Word>(number));
    };
    return elements.map(as_is, convert, encode);
  }
  if (operand == Scalar::F32 && op.code != Opcode::FCast) {
    return evaluate_real<float>(
        op, [](Word bits) { return std::bit_cast<float>(static_cast<uint32_t>(bits)); },
        [](float number) { return Word{std::bit_cast<uint32_t>(number)}; }, elements);
  }
  if (op.code == Opcode::Fma && operand != Scalar::F64 && rounding == Rounding::NearestEven)
    return elements.map(decode, fma_rounded_to_odd, encode);
  evaluate_real<double>(op, decode, encode, elements);
}

class HostRounding {
 public:
  explicit HostRounding(Rounding rounding) {
    constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
    std::fesetround(modes[static_cast<int>(rounding)]);
  }
  HostRounding(const HostRounding&) = delete;
  HostRounding& operator=(const HostRounding&) = delete;
  ~HostRounding() { std::fesetround(previous_); }

 private:
  int previous_ = std::fegetround();
};

}  // namespace

void evaluate(const Op& op, Scalar operand, Scalar result, std::span<const uint64_t* const> operands, uint64_t* results,
              size_t count) {
  Elements elements{operands, results, count};
  bool moves_bits =
      op.code == Opcode::Select || op.code == Opcode::Bitcast || op.code == Opcode::FNeg || op.code == Opcode::FAbs;
  if (moves_bits || !(is_float(operand) || is_float(result)))
    return evaluate_bits(op, std::max(bit_width(operand), 1), bit_width(result), elements);

  auto rounding = op.get<Rounding>(Attr::Rounding);
  if (rounding == Rounding::NearestEven) return evaluate_floats(op, operand, result, elements);
  HostRounding directed(rounding);
  evaluate_floats(op, operand, result, elements);
}

}  // namespace tegula::ir
