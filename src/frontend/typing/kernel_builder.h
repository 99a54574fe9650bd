#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "frontend/dtype.h"
#include "frontend/number.h"
#include "ir/builder.h"
#include "support/error.h"

namespace tegula::frontend {

/// A run-time scalar or tile. Its shape is that of its IR value.
struct Tensor {
  ir::Value value;
  DType dtype;

  friend bool operator==(const Tensor&, const Tensor&) = default;
};
using Tensors = SmallVector<Tensor, 4>;

/// A tensor, or a constant whose type is still open: in arithmetic it adopts the other operand's.
struct Operand {
  Tensor tensor;
  Number number;

  Operand(Tensor tensor) : tensor(tensor) {}
  Operand(Number number) : number(number) {}
  Operand(int64_t integer) : number(Number::of_int(integer)) {}
  bool is_constant() const { return !tensor.value; }
};

struct AccessOptions {
  ir::Cache cache = ir::Cache::Default;
  ir::Eviction eviction = ir::Eviction::Normal;
  bool is_volatile = false;
};

struct AtomicOptions {
  ir::Ordering ordering = ir::Ordering::AcqRel;
  ir::Scope scope = ir::Scope::Gpu;
};
enum class AtomicKind : uint8_t { Add, And, Or, Xor, Min, Max, Exchange };

struct DotOptions {
  ir::Precision precision = ir::Precision::Tf32;
  std::optional<DType> result;  ///< For 16-bit and 8-bit floats; else the addend's type, else float32.
  int64_t imprecise_sums = 0;
};

/// A block of a strided array, which is what block pointers and tensor descriptors name.
struct BlockView {
  Tensor base;
  Tensors extents;
  Tensors strides;
  Tensors offsets;
  ir::Shape shape;
};

/// The iterations of a `range`: element `i` of `count` is `start + i * step`.
struct Iterations {
  Tensor start;
  Tensor step;
  ir::Value count;
};

/// Throws the `Error` for a mistake in a kernel. Whoever knows the source adds the place.
template <typename... Parts>
[[noreturn]] void reject(const Parts&... parts) {
  fail(ErrorKind::Kernel, parts...);
}

/// `[16, 32]`
std::string describe(const ir::Shape& shape);

/// The wider one; of two equally wide, the unsigned.
DType promote_integers(DType a, DType b);

/// The language's typing rules: promotion, broadcasting, signs and the checks on every operation, over an
/// `ir::Builder`. It knows nothing of source text, so kernels written in other languages can be built with it too.
class KernelBuilder {
 public:
  explicit KernelBuilder(ir::Function& function) : ir(function) {}

  ir::Builder ir;

  const ir::Shape& shape(Tensor tensor) const { return ir.type(tensor.value).shape; }
  int rank(Tensor tensor) const { return static_cast<int>(shape(tensor).size()); }
  /// `fp32` or `fp32[16, 32]`
  std::string describe(Tensor tensor) const;
  /// The value of a scalar that is known at compile time.
  std::optional<Number> known_value(Tensor tensor) const;

  // Constants and conversions: conversions.cpp

  /// The type that a constant has when nothing else decides.
  static DType natural_dtype(const Number& number);
  Tensor tensor(const Operand& operand);
  Tensor full(const ir::Shape& shape, const Operand& value, DType dtype);
  Tensor zeros(const ir::Shape& shape, DType dtype) { return {ir.constant({dtype.scalar(), shape}, 0), dtype}; }
  Tensor cast(Tensor input, DType to, ir::Rounding rounding = ir::Rounding::NearestEven);
  Tensor bitcast(Tensor input, DType to);
  /// Whether a scalar is not zero. `user` names the construct that asks, for messages.
  ir::Value condition(Tensor input, std::string_view user);

  // Element-wise operations: arithmetic.cpp

  /// Brings two operands to one type and shape. `divides` selects the rules of `/`, `//` and `%`.
  std::pair<Tensor, Tensor> unify(const Operand& lhs, const Operand& rhs, bool divides = false);
  Tensor binary(Operator op, const Operand& lhs, const Operand& rhs);
  /// For the `result` of `binary`. Only a sum, difference or product of 8 to 32 bits is checked.
  void assert_no_overflow(Operator op, const Operand& lhs, const Operand& rhs, Tensor result);
  Tensor unary(Operator op, Tensor input);
  Tensor where(Tensor condition, const Operand& if_true, const Operand& if_false);
  Tensor extremum(bool greatest, Tensor lhs, Tensor rhs, bool propagate_nan);
  Tensor abs(Tensor input);
  /// An element-wise op whose operands and result have one type and shape.
  Tensor apply(ir::Opcode code, const Tensors& operands, ir::Attributes attributes = {});

  // Ranges: iterations.cpp

  Iterations iterations(const Operand& start, const Operand& end, const Operand& step);
  Tensor iteration(const Iterations& range, ir::Value index);

  // Shapes: shapes.cpp

  static ir::Shape checked_shape(std::span<const int64_t> extents);
  /// Counts a negative axis from the end.
  static int checked_axis(int64_t axis, int rank);
  static ir::Shape common_shape(const ir::Shape& a, const ir::Shape& b);
  Tensor arange(int64_t start, int64_t end);
  Tensor broadcast_to(Tensor input, const ir::Shape& to);
  void broadcast_together(std::span<Tensor> tensors);
  /// `axes` are places in the result.
  Tensor expand_dims(Tensor input, std::span<const int64_t> axes);
  Tensor expand_dims(Tensor input, int64_t axis) { return expand_dims(input, {&axis, 1}); }
  Tensor squeeze(Tensor input, int axis);
  Tensor reshape(Tensor input, const ir::Shape& to);
  Tensor permute(Tensor input, std::span<const int64_t> axes);
  Tensor concatenate(Tensor first, Tensor second, int64_t axis);
  Tensor slice(Tensor input, int axis, int64_t first, int64_t count, int64_t step);
  Tensor counted_from_start(Tensor position, int64_t extent);
  /// One position along an axis, which the result lacks. A negative index counts from the end. `asserts` makes a
  /// run-time index that is out of range fail the launch.
  Tensor pick(Tensor input, int axis, const Operand& index, bool asserts = false);
  /// Zero where the index is out of range.
  Tensor gather(Tensor input, Tensor index, int64_t axis);
  /// Deals the elements out in turn to `hands` one-dimensional tiles, with zeros if they do not come out even.
  Tensors deal(Tensor input, int hands);
  /// The inverse of `deal`.
  Tensor collect(std::span<const Tensor> hands, const ir::Shape& to);

  // Memory: memory.cpp

  Tensor load(Tensor pointer, std::optional<Tensor> mask, std::optional<Tensor> other, AccessOptions options = {});
  void store(Tensor pointer, Tensor value, std::optional<Tensor> mask, AccessOptions options = {});
  Tensor atomic(AtomicKind kind, Tensor pointer, Tensor value, std::optional<Tensor> mask, AtomicOptions options);
  /// Reads by an `or` with zero.
  Tensor atomic_load(Tensor pointer, std::optional<Tensor> mask, AtomicOptions options);
  Tensor compare_exchange(Tensor pointer, Tensor expected, Tensor value, AtomicOptions options);
  /// The block's pointers, and which of them lie inside the array along the axes in the bit set `checked`. An offset
  /// may be a one-dimensional tile of positions instead of a scalar.
  std::pair<Tensor, Tensor> addresses(const BlockView& view, unsigned checked);
  /// `key` is `Divisibility`, `Contiguity` or `Constancy`.
  Tensor hint(Tensor input, ir::Attr key, std::span<const int64_t> values);
  Tensor without_hints(Tensor input) const;

  // Products, reductions and scans: reductions.cpp

  using Combiner = std::function<Tensors(const Tensors& left, const Tensors& right)>;
  Tensor dot(Tensor lhs, Tensor rhs, std::optional<Tensor> addend, const DotOptions& options);
  /// Over all axes if none is given. `is_exact` promises that every order gives the same bits.
  Tensors reduce(Tensors inputs, std::optional<int64_t> axis, bool keep_dims, const Combiner& combine,
                 bool is_exact = false);
  Tensors scan(Tensors inputs, int64_t axis, bool reverse, const Combiner& combine);
  Tensor histogram(Tensor input, int64_t bins, std::optional<Tensor> mask);

 private:
  Tensor constant(const ir::Shape& shape, const Number& number, DType dtype);
  /// float8e4b15 is converted in integer arithmetic, since no target has it.
  Tensor widen_bias_15(Tensor input);
  Tensor narrow_to_bias_15(Tensor input, ir::Rounding rounding);
  Tensor compare(Operator op, const Operand& lhs, const Operand& rhs);
  Tensor offset_pointer(Tensor pointer, Tensor offset, bool backward);
  /// The pointee, after checking that `pointer` is one.
  DType pointee_of(Tensor pointer, bool writes) const;
  ir::Value mask_for(std::optional<Tensor> mask, const ir::Shape& shape);
  /// A value as it is written through `pointer`.
  ir::Value stored_form(Tensor value, Tensor pointer);
  Tensors combine_along(ir::Opcode code, Tensors inputs, ir::Attributes attributes, const Combiner& combine);
};

}  // namespace tegula::frontend
