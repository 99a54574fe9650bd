#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "frontend/typing/kernel_builder.h"

namespace tegula::frontend {

struct Builtin;
struct Compound;

/// Something of the host's that the evaluator has no form for: a module, a class, a jit function.
class Object {
 public:
  virtual ~Object() = default;
  /// Equal for two that stand for one thing.
  virtual const void* identity() const = 0;
  /// Whether the evaluator compiles it when it is called.
  virtual bool is_jit_function() const = 0;
};

/// What `x.dtype` and `x.type` give.
struct TensorType {
  DType dtype;
  ir::Shape shape;
  bool is_block_pointer = false;  ///< Then `dtype` is the base's, and `shape` the block's.

  friend bool operator==(const TensorType&, const TensorType&) = default;
};

/// Whatever an expression can evaluate to. Values are immutable and cheap to copy.
class Value {
 public:
  struct None {};
  struct Ellipsis {};
  /// A variable that has no value here. `why` is null if it never had one.
  struct Unset {
    std::shared_ptr<const std::string> why;
  };
  /// `tl` or one of its submodules as the standard library sees it: a prefix of builtins' names.
  struct Namespace {
    std::string_view prefix;
  };

  Value() : data_(None{}) {}
  Value(Ellipsis item) : data_(item) {}
  Value(Unset item) : data_(std::move(item)) {}
  Value(Namespace item) : data_(item) {}
  Value(Number item) : data_(item) {}
  Value(Tensor item) : data_(item) {}
  Value(TensorType item) : data_(std::move(item)) {}
  Value(DType dtype) : data_(TensorType{dtype}) {}
  Value(const Builtin* item) : data_(item) {}
  Value(std::shared_ptr<const Object> item) : data_(std::move(item)) {}
  Value(Compound item);
  // Out of line, since a variant's are costly to compile.
  Value(const Value&);
  Value(Value&&) noexcept;
  Value& operator=(const Value&);
  Value& operator=(Value&&) noexcept;
  ~Value();

  static Value boolean(bool truth) { return Number::of_bool(truth); }
  static Value integer(Int128 number) { return Number::of_int(number); }
  static Value string(std::string text);
  static Value tuple(std::vector<Value> items);
  static Value tuple(const Tensors& tensors);
  static Value tuple(const ir::Shape& shape);
  static Value unset(std::string why);

  bool is_none() const { return std::holds_alternative<None>(data_); }
  bool is_ellipsis() const { return std::holds_alternative<Ellipsis>(data_); }
  // Each of these is null if the value is something else.
  const Unset* unset() const { return std::get_if<Unset>(&data_); }
  const Namespace* name_space() const { return std::get_if<Namespace>(&data_); }
  const Number* number() const { return std::get_if<Number>(&data_); }
  const Tensor* tensor() const { return std::get_if<Tensor>(&data_); }
  const TensorType* type() const { return std::get_if<TensorType>(&data_); }
  const std::string* string() const { return shared<std::string>(); }
  const Compound* compound() const { return shared<Compound>(); }
  const Object* object() const { return shared<Object>(); }
  const Builtin* builtin() const;
  /// The items of a tuple or list.
  const std::vector<Value>* items() const;

  /// For a tensor or a number.
  std::optional<Operand> operand() const;
  /// Whether two values are interchangeable: as `is`, but by value for all that is immutable.
  friend bool identical(const Value& a, const Value& b);

 private:
  template <typename T>
  const T* shared() const {
    const auto* held = std::get_if<std::shared_ptr<const T>>(&data_);
    return held ? held->get() : nullptr;
  }

  std::variant<None, Ellipsis, Unset, Namespace, Number, Tensor, TensorType, const Builtin*,
               std::shared_ptr<const std::string>, std::shared_ptr<const Compound>, std::shared_ptr<const Object>>
      data_;
};

/// Everything that has parts. Branches and loops see only its leaves, so they carry every kind alike.
struct Compound {
  enum class Kind : uint8_t {
    Tuple,         ///< With `fields` and `origin` if it is named.
    List,          ///< Immutable too.
    Record,        ///< An instance of an aggregate class.
    Slice,         ///< start, stop, step
    Range,         ///< start, end, step, num_stages, loop_unroll_factor, flatten
    StaticRange,   ///< start, end, step
    Method,        ///< function, self
    BlockPointer,  ///< base, shape, strides, block_shape, offsets
    Descriptor,    ///< base, shape, strides, block_shape, padding, round_f32_to_tf32
    Closure,       ///< An inner function: each parameter's default. `origin` is its number.
  };
  Kind kind = Kind::Tuple;
  std::vector<Value> items;
  std::vector<std::string> fields;  ///< Names under which items are attributes.
  Value origin;                     ///< The host's class.
};

/// The compound if it is of this kind, else null.
const Compound* compound_of(const Value& value, Compound::Kind kind);

/// The same structure with each leaf replaced, in order.
Value map_leaves(const Value& value, const std::function<Value(const Value&)>& leaf);
/// Walks two values together. `leaf` gets each pair of parts that have no structure in common; if it gives nothing for
/// one, so does this.
std::optional<Value> zip_leaves(const Value& a, const Value& b,
                                const std::function<std::optional<Value>(const Value&, const Value&)>& leaf);

/// The arguments of a call, as they were written.
struct Arguments {
  std::vector<Value> positional;
  std::vector<std::pair<std::string, Value>> named;
};

}  // namespace tegula::frontend
