#pragma once

#include <functional>
#include <map>
#include <set>

#include "analysis/facts.h"
#include "ir/builder.h"

namespace tegula::passes {

/// Builds code about the addresses of one access. Its arguments are values of the function that is being rewritten.
class Addresses {
 public:
  /// `widened` gives the i64 that stands for an integer or a pointer of `source`.
  Addresses(const ir::Function& source, const analysis::Facts& facts, ir::Builder& builder,
            std::function<ir::Value(ir::Value)> widened)
      : source_(source), facts_(facts), builder_(builder), widened_(std::move(widened)) {}

  /// What the addresses would be if no sum or product in their offsets wrapped at 32 bits.
  ir::Value unwrapped(ir::Value pointers);

  /// Scalars. If `holds`, every unmasked address is aligned, has not wrapped, and lies from `least` to `most`.
  struct Span {
    ir::Value holds, least, most;
  };
  /// By interval arithmetic, which costs the same for a tile of any size.
  Span span(ir::Value pointers, ir::Value mask, int bytes);

 private:
  /// A tile inside an access's operands, and the axis of the access that each of its own runs along.
  using Placed = std::pair<ir::Value, std::vector<int32_t>>;
  struct Bounds {
    ir::Value least, most;
  };

  Placed operand_of(const ir::Op& op, const Placed& result, size_t which) const;
  void learn_from(const Placed& mask);
  Bounds bounds(const Placed& tile);
  Bounds derive(const ir::Op& op, const Placed& tile);
  Bounds product(Bounds lhs, Bounds rhs);
  void require(ir::Compare how, ir::Value lhs, int64_t rhs);
  void require_fit(Bounds bounds, int bits);
  void require_aligned(ir::Value pointers, int bytes);

  const ir::Function& source_;
  const analysis::Facts& facts_;
  ir::Builder& builder_;
  std::function<ir::Value(ir::Value)> widened_;
  std::map<ir::Value, ir::Value> unwrapped_;
  std::set<Placed> learnt_;
  std::multimap<Placed, Bounds> limits_;  ///< From the mask; either end may be none.
  std::map<Placed, Bounds> bounds_;
  ir::Value holds_;
  int64_t elements_ = 0;
};

}  // namespace tegula::passes
