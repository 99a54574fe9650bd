#pragma once

#include "launch/binding.h"
#include "launch/operands.h"

/// Reading a launch's arguments, once for every language. A `Reader` says what its language's values look like:
///
///     using Value, Constant              an argument, which is a pointer; and one that is kept
///     ValueKind kind_of(Value)
///     Number number(Value), Array array(Value), Descriptor descriptor(Value)
///     items(Value, int depth)            the values of a tuple
///     void add_constant(Key&, Value)     words that are equal just for constants that a kernel cannot tell apart
///     uint64_t tuple_class(Value)        the same for the names of a tuple's fields
///     Constant keep(Value), keep_tuple_class(Value)
///     static Value value_of(Constant), bool is_integer(Value), void read_option(Option, Value, Options&)
namespace tegula::launch {

enum class ValueKind : uint8_t { Number, Array, Descriptor, Tuple, Constant };

/// The largest power of two up to 16 that divides an address or an integer.
constexpr int32_t alignment_of(uint64_t bits) { return int32_t{1} << std::countr_zero(bits | 16); }

/// A launch's arguments sorted two ways: the key, which alone picks the variant, and the run-time values.
template <typename Reader>
class Call {
 public:
  using Value = Reader::Value;
  using Parameter = ParameterOf<typename Reader::Constant>;
  /// What a variant takes for granted about one argument.
  using Form = frontend::ArgumentOf<typename Reader::Constant>;

  /// The binding must be complete.
  Call(Reader& reader, const Binding<Reader>& binding) : reader_(reader), binding_(binding) {
    binding.options.append_to(key);
    for (size_t index = 0; index < binding.values.size(); ++index) {
      const Parameter& parameter = binding.kernel.parameters[index];
      try {
        if (parameter.is_constexpr)
          reader.add_constant(key, binding.values[index]);
        else
          read(parameter, binding.values[index], 0);
      } catch (const Error& error) {
        fail(error.kind(), binding.kernel.name, ": argument '", parameter.name, "': ", error.what());
      }
    }
  }

  /// One for each parameter. They hold the classes of the key or, `with_finer_alignment`, all that is true.
  std::vector<Form> forms(bool with_finer_alignment = false) const {
    const Operand* next = operands.data();
    std::vector<Form> all;
    for (size_t index = 0; index < binding_.values.size(); ++index) {
      Value value = binding_.values[index];
      all.push_back(binding_.kernel.parameters[index].is_constexpr ? constant_form(value)
                                                                   : form_of(value, next, with_finer_alignment));
    }
    return all;
  }

  Key key;
  Operands operands;

 private:
  enum Tag : uint64_t { RuntimeTag = first_launch_tag, DescriptorTag, TupleTag };
  static uint64_t tagged(Tag tag, DType dtype, uint64_t detail) {
    return detail << 40 | uint64_t{std::bit_cast<uint32_t>(dtype)} << 8 | tag;
  }

  void read(const Parameter& parameter, Value value, int depth) {
    switch (reader_.kind_of(value)) {
      case ValueKind::Number: {
        Number number = reader_.number(value);
        std::optional<DType> chosen = parameter.annotation ? parameter.annotation : number.dtype;
        return classify(parameter, add_number(operands, number, chosen ? *chosen : number.natural_type(), value),
                        !chosen || parameter.folds_one);
      }
      case ValueKind::Array: {
        Array array = reader_.array(value);
        return classify(
            parameter,
            add_array(operands, array, parameter.annotation.value_or(array.element.pointer(parameter.is_const))),
            false);
      }
      case ValueKind::Descriptor: return read_descriptor(value);
      case ValueKind::Tuple: return read_tuple(parameter, value, depth);
      case ValueKind::Constant: return reader_.add_constant(key, value);
    }
  }

  void classify(const Parameter& parameter, Operand& operand, bool may_be_one) {
    if (parameter.specializes && !operand.dtype.is_float() && !operand.dtype.is_bool()) {
      if (may_be_one && operand.bits == 1)
        operand.known = Operand::One;
      else if (parameter.specializes_on_alignment && operand.bits % 16 == 0)
        operand.known = Operand::MultipleOf16;
    }
    key.push_back(tagged(RuntimeTag, operand.dtype, operand.known));
  }

  [[gnu::noinline]] void read_descriptor(Value value) {
    Descriptor descriptor = reader_.descriptor(value);
    add_descriptor(operands, descriptor);
    uint64_t flags = uint64_t{descriptor.pads_with_nan} << 1 | uint64_t{descriptor.rounds_to_tf32};
    key.push_back(tagged(DescriptorTag, descriptor.base.element, descriptor.shape.size() << 2 | flags));
    for (int64_t extent : descriptor.block_shape) key.push_back(extent);
  }

  [[gnu::noinline]] void read_tuple(const Parameter& parameter, Value value, int depth) {
    auto items = reader_.items(value, depth);
    key.append({{items.size() << 8 | TupleTag, reader_.tuple_class(value)}});
    for (Value item : items) read(parameter, item, depth + 1);
  }

  Form constant_form(Value value) const { return {.kind = Form::Kind::Constexpr, .constant = reader_.keep(value)}; }

  Form form_of(Value value, const Operand*& next, bool with_finer_alignment) const {
    switch (reader_.kind_of(value)) {
      case ValueKind::Constant: return constant_form(value);
      case ValueKind::Descriptor: return descriptor_form(reader_.descriptor(value), next, with_finer_alignment);
      case ValueKind::Tuple: {
        Form tuple{.kind = Form::Kind::Tuple, .constant = reader_.keep_tuple_class(value)};
        for (Value item : reader_.items(value, 0)) tuple.items.push_back(form_of(item, next, with_finer_alignment));
        return tuple;
      }
      case ValueKind::Number:
      case ValueKind::Array: break;
    }
    const Operand& operand = *next++;
    bool counts = operand.known == Operand::MultipleOf16 ||
                  (with_finer_alignment && !operand.dtype.is_float() && !operand.dtype.is_bool());
    return {.kind = operand.known == Operand::One ? Form::Kind::One : Form::Kind::Runtime,
            .dtype = operand.dtype,
            .divisibility = counts ? alignment_of(operand.bits) : 1};
  }

  static Form descriptor_form(const Descriptor& descriptor, const Operand*& next, bool with_finer_alignment) {
    next += 1 + 2 * descriptor.shape.size();
    Form form{.kind = Form::Kind::Descriptor,
              .dtype = descriptor.base.element,
              .divisibility = with_finer_alignment ? alignment_of(descriptor.shape.back()) : 1,
              .pads_with_nan = descriptor.pads_with_nan,
              .rounds_to_tf32 = descriptor.rounds_to_tf32};
    for (int64_t extent : descriptor.block_shape) form.block_shape.push_back(static_cast<int32_t>(extent));
    return form;
  }

  Reader& reader_;
  const Binding<Reader>& binding_;
};

}  // namespace tegula::launch
