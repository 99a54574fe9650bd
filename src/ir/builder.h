#pragma once

#include <span>
#include <string>
#include <vector>

#include "ir/function.h"

namespace tegula::ir {

/// Appends ops to a function, folding constants and identities and reusing equal pure ops on the way. So a method
/// may return an older value, or one made by other ops than the one asked for. It knows the IR's types only; the
/// language's typing rules (promotion, broadcasting, signs) are the front end's.
class Builder {
 public:
  explicit Builder(Function& function) : function_(function) {}

  Function& function() const { return function_; }
  const Type& type(Value value) const { return function_.type(value); }
  BlockId block() const { return block_; }

  /// Given to the ops built from here on.
  Location location;

  /// While this lives, ops go to the end of another block, which is or will be nested in the current one.
  class Inside {
   public:
    Inside(Builder& builder, BlockId block);
    Inside(const Inside&) = delete;
    Inside& operator=(const Inside&) = delete;
    ~Inside();

   private:
    Builder& builder_;
    BlockId outer_;
    size_t known_;
  };

  /// Any op. Its regions must be complete.
  Values create(Op op, std::span<const Type> result_types);
  Value create(Opcode code, Values operands, const Type& result, Attributes attributes = {});
  /// An op without results.
  void emit(Opcode code, Values operands = {}, Attributes attributes = {}, std::string text = {});
  /// An op whose result type follows from its operands: arithmetic, comparison, select, add_ptr, hint, dot, load.
  Value apply(Opcode code, Values operands, Attributes attributes = {});

  /// Constants; splatted if the type is a tile.
  Value constant(const Type& type, uint64_t bits);
  Value integer(const Type& type, int64_t number) { return constant(type, static_cast<uint64_t>(number)); }
  Value floating(const Type& type, double number);
  Value i32(int64_t number) { return integer(Scalar::I32, number); }
  Value i64(int64_t number) { return integer(Scalar::I64, number); }
  Value boolean(bool truth) { return integer(Scalar::I1, truth); }

  Value add(Value lhs, Value rhs) { return apply(Opcode::Add, {lhs, rhs}); }
  Value sub(Value lhs, Value rhs) { return apply(Opcode::Sub, {lhs, rhs}); }
  Value mul(Value lhs, Value rhs) { return apply(Opcode::Mul, {lhs, rhs}); }
  /// `code` of a value and an integer constant of its type.
  Value apply_constant(Opcode code, Value lhs, int64_t rhs) { return apply(code, {lhs, integer(type(lhs), rhs)}); }
  /// `icmp` or `fcmp`, as the operands need.
  Value compare(Compare how, Value lhs, Value rhs);
  Value select(Value condition, Value if_true, Value if_false);
  Value logical_not(Value condition) { return apply_constant(Opcode::Xor, condition, 1); }
  /// The operand itself if it has that element type already.
  Value cast(Opcode code, Value value, Scalar to, Attributes attributes = {});
  /// Truncates or extends an integer.
  Value resize(Value value, Scalar to, bool is_signed = true);
  Value add_ptr(Value pointer, Value offset, int64_t scale);

  Value iota(int32_t extent) { return create(Opcode::Iota, {}, Type(Scalar::I32, {extent})); }
  /// Every element's coordinate along one axis of a shape.
  Value coordinate(const Shape& shape, int axis);
  /// The scalar itself if the shape is empty.
  Value splat(Value scalar, const Shape& shape);
  Value broadcast(Value value, const Shape& shape, std::span<const int32_t> axes);
  Value transpose(Value tile, std::span<const int32_t> axes);
  Value reshape(Value value, const Shape& shape);

  /// A complete region. `fill(Values arguments)` builds its ops and returns the `Values` to yield.
  template <typename Fill>
  BlockId region(std::span<const Type> argument_types, const Fill& fill) {
    BlockId id = function_.add_block();
    for (const Type& argument : argument_types) function_.add_argument(id, argument);
    Inside inside(*this, id);
    emit(Opcode::Yield, fill(Values(function_.block(id).arguments)));
    return id;
  }

  /// `fill(Value index, Values carried)` returns the next carried values.
  template <typename Fill>
  Values loop(Value count, const Values& initial, const Fill& fill, Attributes attributes = {}) {
    Values operands{count};
    operands.append(initial);
    BlockId body = region(types_of(operands), [&](const Values& in) { return fill(in[0], Values(in.from(1))); });
    return create({.code = Opcode::For, .operands = operands, .attributes = attributes, .regions = {body}},
                  types_of(initial));
  }

  /// Each side takes nothing and returns `Values`. Only one is called if the condition is constant.
  template <typename Then, typename Else>
  Values branch(Value condition, const Then& then, const Else& otherwise, Attributes attributes = {}) {
    if (auto known = constant_bits(function_, condition)) return *known ? Values(then()) : Values(otherwise());
    BlockId first = region({}, [&](const Values&) { return then(); });
    BlockId second = region({}, [&](const Values&) { return otherwise(); });
    return create({.code = Opcode::If, .operands = {condition}, .attributes = attributes, .regions = {first, second}},
                  types_of(function_.terminator(first).operands));
  }

  /// A branch with one side and no results.
  template <typename Then>
  void when(Value condition, const Then& then, Attributes attributes = {}) {
    branch(condition, [&] { return then(), Values(); }, [] { return Values(); }, attributes);
  }

  std::vector<Type> types_of(std::span<const Value> values) const;

 private:
  /// A pure op that is in scope, in a hash table whose chains are in order of age, so that scopes can be left.
  struct Known {
    uint64_t hash;
    OpId op;
    uint32_t older;
  };
  const Op* find_known(uint64_t hash, const Op& op, std::span<const Type> result_types) const;
  void remember(uint64_t hash, OpId op);
  void forget_down_to(size_t count);
  size_t bucket(uint64_t hash) const { return (hash >> 32) & (newest_.size() - 1); }

  Function& function_;
  BlockId block_ = Function::body();
  std::vector<Known> known_;
  std::vector<uint32_t> newest_ = std::vector<uint32_t>(256, UINT32_MAX);
};

}  // namespace tegula::ir
