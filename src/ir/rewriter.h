#pragma once

#include <vector>

#include "ir/builder.h"

namespace tegula::ir {

/// The frame of a pass: copies a function op by op through a `Builder`, and lets a subclass build something else for
/// the ops it cares about. The source is never changed, so analyses of it stay true to the end.
class Rewriter {
 public:
  explicit Rewriter(const Function& source);
  Rewriter(const Rewriter&) = delete;
  Rewriter& operator=(const Rewriter&) = delete;
  virtual ~Rewriter() = default;

  /// Rewrites the body and drops what ends up unused. Call it once.
  Function run();

 protected:
  /// Builds the replacement of an op other than `yield`, and maps its results.
  virtual void rewrite(const Op& op) { copy(op); }

  /// The default: the same op on the mapped operands, with its regions rewritten.
  void copy(const Op& op);
  /// Rewrites a block's ops into the builder's current block, given its arguments. Returns what it yields.
  Values inline_block(BlockId block, std::span<const Value> arguments);
  /// A rewritten block as a new region with the same argument types.
  BlockId copy_region(BlockId block);

  /// From a value of the source to the one that stands for it.
  Value mapped(Value value) const { return mapping_[value.index]; }
  Values mapped(std::span<const Value> values) const;
  void map(Value from, Value to) { mapping_[from.index] = to; }
  void map(std::span<const Value> from, std::span<const Value> to);
  std::vector<Type> source_types(std::span<const Value> values) const;

  const Function& source;
  Function target;
  Builder builder{target};

 private:
  std::vector<Value> mapping_;
};

/// A function with the same name, parameters and tables, and an empty body.
Function empty_like(const Function& function);

/// Drops unused ops, and carried values and branch results that nothing needs. Ids stay as they are.
void remove_dead_code(Function& function);

}  // namespace tegula::ir
