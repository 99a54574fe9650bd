#include "ir/interval.h"

#include <algorithm>

namespace tegula::ir {
namespace {

using Wide = __int128;

Interval spanning(Wide a, Wide b) {
  Wide least = std::min(a, b);
  Wide most = std::max(a, b);
  if (least < INT64_MIN || most > INT64_MAX) return {};
  return {static_cast<int64_t>(least), static_cast<int64_t>(most)};
}

bool may_be_zero(Interval a) { return a.least <= 0 && a.most >= 0; }

}  // namespace

Interval operator+(Interval a, Interval b) { return spanning(Wide{a.least} + b.least, Wide{a.most} + b.most); }
Interval operator-(Interval a, Interval b) { return spanning(Wide{a.least} - b.most, Wide{a.most} - b.least); }

Interval operator*(Interval a, Interval b) {
  if (a.least >= 0 && b.least >= 0) return spanning(Wide{a.least} * b.least, Wide{a.most} * b.most);
  return either(spanning(Wide{a.least} * b.least, Wide{a.least} * b.most),
                spanning(Wide{a.most} * b.least, Wide{a.most} * b.most));
}

Interval operator/(Interval a, Interval b) {
  if (may_be_zero(b) || (a.least == INT64_MIN && b.least < 0)) return {};
  if (a.least >= 0 && b.least > 0) return {a.least / b.most, a.most / b.least};
  return either(spanning(a.least / b.least, a.least / b.most), spanning(a.most / b.least, a.most / b.most));
}

Interval operator%(Interval a, Interval b) {
  if (may_be_zero(b) || b.least == INT64_MIN) return {};
  int64_t largest = std::max(b.most, -b.least) - 1;
  if (a.least == a.most && b.least == b.most) return Interval::of(a.least % (largest + 1));
  return {std::clamp<int64_t>(a.least, -largest, 0), std::clamp<int64_t>(a.most, 0, largest)};
}

Interval operator&(Interval a, Interval b) {
  if (a.least == a.most && b.least == b.most) return Interval::of(a.least & b.least);
  if (a.least < 0 && b.least < 0) return {};
  return {0, std::min(a.least < 0 ? INT64_MAX : a.most, b.least < 0 ? INT64_MAX : b.most)};
}

Interval minimum(Interval a, Interval b) { return {std::min(a.least, b.least), std::min(a.most, b.most)}; }
Interval maximum(Interval a, Interval b) { return {std::max(a.least, b.least), std::max(a.most, b.most)}; }
Interval either(Interval a, Interval b) { return {std::min(a.least, b.least), std::max(a.most, b.most)}; }
Interval below(Interval count) { return {0, std::max<int64_t>(count.most, 1) - 1}; }

}  // namespace tegula::ir
