#include "random_function.h"

#include <random>
#include <utility>

#include "interpreter/interpreter.h"
#include "support/bits.h"

namespace tegula::testing {

using namespace ir;

class RandomFunction::Generator {
 public:
  Generator(RandomFunction& out, uint64_t seed, Settings settings)
      : out_(out), function_(out.function), random_(seed), settings_(settings) {}

  void run() {
    function_.name = "random";
    words_ = function_.add_parameter({"words"}, Scalar::Ptr);
    out_.arguments_.push_back(0);
    for (Scalar element : {Scalar::I32, Scalar::I32, Scalar::I32, Scalar::I64, Scalar::Ptr}) {
      int32_t divisibility = pick({1, 4, 16, 64});
      uint64_t bits = interesting_number() & -static_cast<uint64_t>(divisibility);
      out_.arguments_.push_back(low_bits(bits, bit_width(element)));
      pool_.push_back(function_.add_parameter({"argument", divisibility}, element));
    }
    rows_ = pick({1, 2, 3, 4, 6}) * settings_.scale;
    columns_ = pick({4, 5, 8, 12, 16}) * settings_.scale;
    for (int32_t extent : {rows_, columns_, columns_})
      pool_.push_back(make(Opcode::Iota, {}, Type(Scalar::I32, {extent})));
    grow(40, 0);
    function_.append(block_, {}, {});
  }

 private:
  int below(size_t bound) { return static_cast<int>(random_() % bound); }
  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[below(choices.size())];
  }
  uint64_t interesting_number() {
    uint64_t small = pick({0, 1, 2, 3, 4, 7, 8, 15, 16, 24, 32, 64, 100, 128});
    return pick<uint64_t>(
        {small, small, small, small, small, -small, (1ULL << 31) - small, (1ULL << 63) - small, random_()});
  }

  const Type& type(Value value) const { return function_.type(value); }
  Value make(Opcode code, Values operands, const Type& result, Attributes attributes = {}) {
    return function_.append(block_, {.code = code, .operands = operands, .attributes = attributes}, {&result, 1})
        .result();
  }
  Value splat(Value scalar, const Shape& shape) {
    return shape.empty() ? scalar : make(Opcode::Splat, {scalar}, Type(type(scalar).element, shape));
  }
  Value constant(const Type& like, uint64_t bits) {
    return splat(make(Opcode::Constant, {}, like.element, {{Attr::Bits, low_bits(bits, bit_width(like.element))}}),
                 like.shape);
  }
  Value broadcast(Value tile, const Shape& shape, const Shape& axes) {
    return make(Opcode::Broadcast, {tile}, Type(type(tile).element, shape), Attributes().set_list(Attr::Axes, axes));
  }
  Value convert(Value value, Scalar to, bool is_signed) {
    Scalar from = type(value).element;
    if (from == to) return value;
    if (from == Scalar::Ptr)
      return convert(make(Opcode::Bitcast, {value}, type(value).with(Scalar::I64)), to, is_signed);
    if (to == Scalar::Ptr) return make(Opcode::Bitcast, {convert(value, Scalar::I64, is_signed)}, type(value).with(to));
    return make(to < from ? Opcode::Trunc : is_signed ? Opcode::SExt : Opcode::ZExt, {value}, type(value).with(to));
  }

  /// Mostly a recent value, so that expressions grow deep.
  Value any() { return pool_[pool_.size() - 1 - below(below(2) ? std::min<size_t>(4, pool_.size()) : pool_.size())]; }
  Value any_integer() {
    Value value = any();
    return type(value).element == Scalar::Ptr ? convert(value, Scalar::I64, true) : value;
  }
  Value any_of(const Type& wanted) {
    for (int tries = below(8); tries > 0; --tries) {
      Value value = any();
      const Type& found = type(value);
      if (found.element != wanted.element && below(4) != 0) continue;
      if (found.shape == wanted.shape) return convert(value, wanted.element, below(3));
      if (!found.is_tile()) return splat(convert(value, wanted.element, below(3)), wanted.shape);
      for (int32_t axis = 0; found.rank() == 1 && axis < wanted.rank(); ++axis)
        if (found.shape[0] == wanted.shape[axis])
          return convert(broadcast(value, wanted.shape, {axis}), wanted.element, true);
    }
    return constant(wanted, interesting_number());
  }

  Value arithmetic() {
    using enum Opcode;
    Value lhs = any_integer();
    Opcode code = pick({Add, Add, Add, Add, Sub,  Mul,  Mul,  SDiv, UDiv, SRem, URem,
                        And, Or,  Xor, Shl, LShr, AShr, SMin, SMax, UMin, UMax});
    bool shifts = code == Shl || code == LShr || code == AShr;
    Value rhs = shifts && below(4) ? constant(type(lhs), below(5)) : any_of(type(lhs));
    if (code == SDiv || code == UDiv || code == SRem || code == URem) {
      Value nonzero = constant(type(lhs), type(lhs).element == Scalar::I1 ? 1 : pick({1, 2, 4, 8, 12, 16}));
      rhs = below(2) ? nonzero : make(Or, {rhs, nonzero}, type(lhs));
    } else if (!shifts && below(3) == 0) {
      std::swap(lhs, rhs);
    }
    return make(code, {lhs, rhs}, type(lhs));
  }

  Value comparison(Value lhs) {
    Values operands{lhs, any_of(type(lhs))};
    if (below(2)) std::swap(operands[0], operands[1]);
    return make(Opcode::ICmp, operands, type(lhs).with(Scalar::I1), {{Attr::Compare, below(10)}});
  }

  Value add_ptr(Value pointer) {
    Value offset = any_of(type(pointer).with(pick({Scalar::I32, Scalar::I32, Scalar::I64})));
    return make(Opcode::AddPtr, {pointer, offset}, type(pointer), {{Attr::Scale, pick({1, 2, 4})}});
  }

  Value rearrangement(Value tile) {
    Type result = type(tile);
    if (!result.is_tile()) return splat(tile, below(2) ? Shape{columns_} : Shape{rows_, columns_});
    int axis = below(result.rank());
    int32_t extent = result.shape[axis];
    switch (result.elements() > 200 * settings_.scale ? pick({2, 4, 5}) : below(7)) {
      case 0:
      case 1: {
        Shape axes(result.rank());
        int added = below(result.rank() + 1);
        for (int i = 0; i < result.rank(); ++i) axes[i] = i + (i >= added);
        result.shape.insert_at(added, result.rank() == 1 ? pick({1, rows_, columns_}) : pick({1, 2, 3}));
        return result.rank() > 3 ? tile : broadcast(tile, result.shape, axes);
      }
      case 2: {
        int offset = below(extent);
        int step = pick({1, 2, -1});
        result.shape[axis] = 1 + below(1 + (step < 0 ? offset : (extent - 1 - offset) / step));
        return make(Opcode::Slice, {tile}, result, {{Attr::Axis, axis}, {Attr::Offset, offset}, {Attr::Step, step}});
      }
      case 3:
        result.shape[axis] *= 2;
        return make(Opcode::Concat, {tile, any_of(type(tile))}, result, {{Attr::Axis, axis}});
      case 4: {
        auto rest = static_cast<int32_t>(result.elements());
        result.shape.clear();
        for (int factor : {pick({1, 2, 3, 4}), pick({1, 2, 3, 4})}) {
          if (rest % factor != 0 || below(3) == 0) continue;
          result.shape.push_back(factor);
          rest /= factor;
        }
        result.shape.insert_at(below(result.rank() + 1), rest);
        return make(Opcode::Reshape, {tile}, result);
      }
      default: {
        Shape order;
        for (int i = 0; i < result.rank(); ++i) order.insert_at(below(i + 1), i);
        for (int i = 0; i < result.rank(); ++i) result.shape[i] = type(tile).shape[order[i]];
        return make(Opcode::Transpose, {tile}, result, Attributes().set_list(Attr::Axes, order));
      }
    }
  }

  /// `fill(Values arguments)` returns what the region yields.
  template <typename Fill>
  BlockId region(const std::vector<Type>& argument_types, const Fill& fill) {
    BlockId inner = function_.add_block();
    for (const Type& argument : argument_types) function_.add_argument(inner, argument);
    BlockId outer = std::exchange(block_, inner);
    size_t known = pool_.size();
    function_.append(inner, {.operands = fill(function_.block(inner).arguments)}, {});
    pool_.resize(known);
    block_ = outer;
    return inner;
  }

  Value reduction(Value tile) {
    using enum Opcode;
    Type result = type(tile);
    if (!result.is_tile()) return tile;
    Type element = result.element;
    Opcode code = pick({Add, Mul, And, Or, Xor, SMin, SMax, UMin, UMax});
    BlockId combiner = region({element, element}, [&](const Values& in) {
      Value combined = make(code, in, element);
      return Values{code == Add && below(2) ? make(Add, {combined, constant(element, 1)}, element) : combined};
    });
    int axis = below(result.rank());
    Op op{.code = pick({Reduce, Scan}), .operands = {tile}, .attributes = {{Attr::Axis, axis}}, .regions = {combiner}};
    if (op.code == Reduce)
      result.shape.erase_at(axis);
    else
      op.attributes.set({Attr::Reverse, below(2)});
    return function_.append(block_, op, {&result, 1}).result();
  }

  Value product() {
    int32_t depth = pick({rows_, columns_});
    Values operands{any_of(Type(Scalar::I8, {rows_, depth})), any_of(Type(Scalar::I8, {depth, columns_}))};
    Type sum(Scalar::I32, {rows_, columns_});
    operands.push_back(constant(sum, below(2)));
    Value dot = make(Opcode::Dot, operands, sum);
    return make(Opcode::Add, {any_of(sum), dot}, sum);
  }

  Value loop(int depth) {
    Value count = any_of(Scalar::I32);
    count =
        below(2) ? constant(Scalar::I32, below(4)) : make(Opcode::SRem, {count, constant(Scalar::I32, 5)}, Scalar::I32);
    Values operands{count, any(), any()};
    std::vector<Type> types{Scalar::I32, type(operands[1]), type(operands[2])};
    BlockId body = region(types, [&](const Values& in) {
      Value first = types[1].element == Scalar::Ptr
                        ? add_ptr(in[1])
                        : make(pick({Opcode::Add, Opcode::Sub, Opcode::Xor}), {in[1], any_of(types[1])}, types[1]);
      for (Value argument : in) keep(argument);
      grow(6, depth + 1);
      return Values{first, any_of(types[2])};
    });
    Values results =
        function_
            .append(block_, {.code = Opcode::For, .operands = operands, .regions = {body}}, std::span(types).subspan(1))
            .results;
    keep(results[1]);
    return results[0];
  }

  Value branch(int depth) {
    Type result = type(any());
    Op op{.code = Opcode::If, .operands = {comparison(any_of(Scalar::I32))}};
    for (int side = 0; side < 2; ++side)
      op.regions.push_back(region({}, [&](const Values&) {
        grow(below(4), depth + 1);
        return Values{any_of(result)};
      }));
    return function_.append(block_, op, {&result, 1}).result();
  }

  Value next(int depth) {
    using enum Scalar;
    int kind = below(depth < 2 ? 33 : 30);
    if (kind < 13) return arithmetic();
    if (kind < 16) return comparison(any_integer());
    if (kind < 19) return convert(any(), pick({I1, I8, I16, I32, I32, I64, I64}), below(3));
    if (kind < 21) return add_ptr(any_of(type(any()).with(Ptr)));
    if (kind < 26) return rearrangement(any());
    if (kind < 28) {
      Value first = any();
      Value condition = any_of(type(first).with(I1));
      return make(Opcode::Select, {condition, first, any_of(type(first))}, type(first));
    }
    if (kind < 30) return below(4) ? reduction(any_integer()) : product();
    return kind < 32 ? loop(depth) : branch(depth);
  }

  void grow(int count, int depth) {
    for (int i = 0; i < count; ++i) keep(next(depth));
  }

  void keep(Value value) {
    pool_.push_back(value);
    if (!settings_.observes_all && below(4) != 0) return;
    Type index = type(value).with(Scalar::I32);
    Value place = constant(index, out_.words_);
    int64_t stride = 1;
    for (int32_t axis = index.rank(); axis-- > 0; stride *= index.shape[axis]) {
      Value position = broadcast(make(Opcode::Iota, {}, Type(Scalar::I32, {index.shape[axis]})), index.shape, {axis});
      place = make(Opcode::Add, {place, make(Opcode::Mul, {position, constant(index, stride)}, index)}, index);
    }
    Value pointer =
        make(Opcode::AddPtr, {splat(words_, index.shape), place}, index.with(Scalar::Ptr), {{Attr::Scale, 8}});
    Value word = convert(value, Scalar::I64, type(value).element != Scalar::I1);
    function_.append(block_, {.code = Opcode::Store, .operands = {pointer, constant(index.with(Scalar::I1), 1), word}},
                     {});
    out_.observations.push_back({value, out_.words_});
    out_.words_ += index.elements();
  }

  RandomFunction& out_;
  Function& function_;
  std::mt19937_64 random_;
  Settings settings_;
  BlockId block_ = Function::body();
  Value words_;
  int32_t rows_ = 0;
  int32_t columns_ = 0;
  std::vector<Value> pool_;  ///< The values in scope.
};

RandomFunction::RandomFunction(uint64_t seed, Settings settings) { Generator(*this, seed, settings).run(); }

std::vector<int64_t> RandomFunction::run(const std::function<void(std::span<const uint64_t>)>& launch) const {
  std::vector<int64_t> words(words_, untouched);
  std::vector<uint64_t> arguments = arguments_;
  arguments[0] = reinterpret_cast<uint64_t>(words.data());
  launch(arguments);
  return words;
}

std::vector<int64_t> RandomFunction::run(const Function& version) const {
  return run([&](std::span<const uint64_t> arguments) { interpreter::run(version, arguments, {1, 1, 1}); });
}

}  // namespace tegula::testing
