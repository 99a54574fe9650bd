#include "api/call.h"

#include <bit>
#include <cstring>

#include "api/devices.h"
#include "api/dtypes.h"
#include "api/errors.h"
#include "ir/float_formats.h"
#include "runtime/descriptors.h"
#include "support/bits.h"

namespace tegula::api {
namespace {

using frontend::DType;
using runtime::Assumption;

/// Starts the words of a run-time value in a key. No constant starts so.
constexpr uint64_t runtime_tag = 0x80, descriptor_tag = 0x81;

uint64_t tagged(uint64_t tag, DType dtype) { return uint64_t{std::bit_cast<uint32_t>(dtype)} << 8 | tag; }

void refuse_arrays(const tegula_argument& constant, int depth) {
  if (is_array(constant)) fail(ErrorKind::Argument, "a constexpr parameter cannot take an array");
  if (constant.kind == TEGULA_TUPLE)
    for (const tegula_argument& item : items_of(constant, depth)) refuse_arrays(item, depth + 1);
}

/// The element type, once the array is found to make sense.
DType check_array(const tegula_argument& array) {
  DType element = dtype_of(array.dtype);
  uint64_t address = base_of(array);
  if ((address & (ir::byte_width(element.scalar()) - 1)) != 0)
    fail(ErrorKind::Argument, "the array's address is not a multiple of the size of ", element);
  if (array.storage && address - address_of(array.storage) > array.size)
    fail(ErrorKind::Argument, "the pointer lies outside its own storage");
  if ((array.flags & ~uint64_t{TEGULA_READ_ONLY | TEGULA_SHARES_STORAGE}) != 0)
    fail(ErrorKind::Argument, array.flags, " is not a set of an array's flags");
  return element;
}

/// Builds forms from the operands, in their order.
struct FormReader {
  const Operand* operand;
  const Assumption* assumed;

  Form read(const tegula_argument& argument) {
    switch (argument.kind) {
      case TEGULA_BOOL:
      case TEGULA_INTEGER:
      case TEGULA_FLOAT:
      case TEGULA_POINTER: {
        Assumption assumption = *assumed++;
        return {.kind = assumption == Assumption::EqualsOne ? Form::Kind::One : Form::Kind::Runtime,
                .dtype = operand++->dtype,
                .divisibility = runtime::divisor_of(assumption)};
      }
      case TEGULA_DESCRIPTOR: return read_descriptor(*argument.value.descriptor);
      case TEGULA_TUPLE: {
        Form tuple{.kind = Form::Kind::Tuple};
        for (const tegula_argument& item : items_of(argument)) tuple.items.push_back(read(item));
        return tuple;
      }
      default: return {.kind = Form::Kind::Constexpr, .constant = own_copy(argument)};
    }
  }

  Form read_descriptor(const tegula_descriptor& descriptor) {
    Form form{.kind = Form::Kind::Descriptor,
              .dtype = operand->dtype.pointee(),
              .divisibility = runtime::divisor_of(assumed[descriptor.rank]),
              .pads_with_nan = (descriptor.flags & TEGULA_PAD_WITH_NAN) != 0,
              .rounds_to_tf32 = (descriptor.flags & TEGULA_ROUND_TO_TF32) != 0};
    for (int axis = 0; axis < descriptor.rank; ++axis)
      form.block_shape.push_back(static_cast<int32_t>(descriptor.block_shape[axis]));
    operand += 1 + 2 * descriptor.rank;
    assumed += 1 + 2 * descriptor.rank;
    return form;
  }
};

std::string spell_form(const Form& form) {
  std::string hint = form.divisibility > 1 ? concat(":", form.divisibility) : "";
  switch (form.kind) {
    case Form::Kind::Runtime: return spell(form.dtype) + hint;
    case Form::Kind::One: return spell(form.dtype) + ":1";
    case Form::Kind::Constexpr: return spell(*form.constant);
    case Form::Kind::Tuple: return concat("(", spell(form.items), ")");
    case Form::Kind::Descriptor: break;
  }
  return concat("tensordesc<", spell(form.dtype), "[", join(form.block_shape, ", "), "]",
                form.pads_with_nan ? ", nan" : "", form.rounds_to_tf32 ? ", tf32>" : ">", hint);
}

}  // namespace

std::string spell(std::span<const Form> forms) {
  std::vector<std::string> texts;
  for (const Form& form : forms) texts.push_back(spell_form(form));
  return join(texts, ", ");
}

Call::Call(const Kernel& kernel, const tegula_launch& launch)
    : kernel(kernel), launch(launch), binding(kernel, arguments_of(launch)), device(device_of(kernel, launch)) {
  binding.complete(kernel);
  key_.push_back(address_of(&device));
  key_.append(binding.options.words());
  for (uint32_t index = 0; index < binding.values.size(); ++index) {
    const tegula_argument& argument = *binding.values[index];
    try {
      if (kernel.parameters[index].is_constexpr) {
        refuse_arrays(argument, 0);
        append_value(key_, argument);
      } else {
        read(index, argument, 0);
      }
    } catch (const Error& error) {
      fail(error.kind(), kernel.name, ": argument '", kernel.parameters[index].name, "': ", error.what());
    }
  }
  family_words_ = key_.size();
  key_.resize(family_words_ + (known.size() + 7) / 8);
  std::memcpy(key_.data() + family_words_, known.data(), known.size());
}

void Call::read(uint32_t index, const tegula_argument& argument, int depth) {
  switch (argument.kind) {
    case TEGULA_BOOL:
    case TEGULA_INTEGER:
    case TEGULA_FLOAT: return read_scalar(index, argument);
    case TEGULA_POINTER: return read_pointer(index, argument);
    case TEGULA_DESCRIPTOR: return read_descriptor(index, argument);
    case TEGULA_TUPLE:
      key_.push_back(argument.size << 8 | (runtime_tag + 2));
      for (const tegula_argument& item : items_of(argument, depth)) read(index, item, depth + 1);
      return;
    default: return append_value(key_, argument);
  }
}

void Call::read_scalar(uint32_t index, const tegula_argument& argument) {
  const Parameter& parameter = kernel.parameters[index];
  auto bits = std::bit_cast<uint64_t>(argument.value);
  if (argument.kind == TEGULA_BOOL) bits = bits != 0;
  bool is_typed = parameter.annotation || (argument.dtype != TEGULA_NO_DTYPE && argument.kind != TEGULA_BOOL);
  DType dtype = parameter.annotation                              ? *parameter.annotation
                : is_typed                                        ? dtype_of(argument.dtype)
                : argument.kind == TEGULA_BOOL                    ? frontend::int1
                : argument.kind == TEGULA_FLOAT                   ? frontend::float32
                : sign_extend(bits, 32) == argument.value.integer ? frontend::int32
                                                                  : frontend::int64;
  if (dtype.is_pointer() || (argument.kind == TEGULA_FLOAT && !dtype.is_float()))
    fail(ErrorKind::Argument, "expected ", spell(dtype), ", not ", spell(argument));
  add_leaf({bits, &argument, index, dtype}, !is_typed || parameter.folds_one);
}

void Call::read_pointer(uint32_t index, const tegula_argument& argument) {
  const Parameter& parameter = kernel.parameters[index];
  DType element = check_array(argument);
  DType dtype = parameter.annotation.value_or(element.pointer(parameter.is_const));
  // Memory that holds pointers has no element type of its own in the C API.
  bool holds_addresses = dtype.pointer_depth > 1 && element.is_integer() && element.bits() == 64;
  if (!dtype.is_pointer() || (dtype.pointee() != element && !holds_addresses))
    fail(ErrorKind::Argument, "expected ", spell(dtype), ", not ", spell(argument));
  add_leaf({base_of(argument), &argument, index, dtype}, false);
}

void Call::add_leaf(const Operand& operand, bool may_be_one) {
  const Parameter& parameter = kernel.parameters[operand.parameter];
  Assumption assumption = Assumption::Nothing;
  if (parameter.specializes && !operand.dtype.is_float() && !operand.dtype.is_bool()) {
    if (may_be_one && operand.bits == 1)
      assumption = Assumption::EqualsOne;
    else if (parameter.specializes_on_alignment)
      assumption = runtime::alignment_of(operand.bits);
  }
  operands.push_back(operand);
  known.push_back(assumption);
  key_.push_back(tagged(runtime_tag, operand.dtype));
}

void Call::read_descriptor(uint32_t index, const tegula_argument& argument) {
  DType element = check_array(argument);
  const tegula_descriptor& descriptor = *argument.value.descriptor;
  if (descriptor.rank < 1 || descriptor.rank > ir::max_tensor_rank)
    fail(ErrorKind::Argument, "a descriptor needs 1 to 5 axes, not ", descriptor.rank);
  if ((descriptor.flags & ~(TEGULA_PAD_WITH_NAN | TEGULA_ROUND_TO_TF32)) != 0)
    fail(ErrorKind::Argument, descriptor.flags, " is not a set of a descriptor's flags");
  auto rank = static_cast<size_t>(descriptor.rank);
  std::span shape(descriptor.shape, rank), strides(descriptor.strides, rank), block(descriptor.block_shape, rank);
  runtime::check_descriptor(element, base_of(argument), shape, strides, block,
                            (descriptor.flags & TEGULA_ROUND_TO_TF32) != 0);

  operands.push_back({base_of(argument), &argument, index, element.pointer()});
  for (int64_t extent : shape) operands.push_back({static_cast<uint64_t>(extent), nullptr, index, frontend::int32});
  for (int64_t stride : strides) operands.push_back({static_cast<uint64_t>(stride), nullptr, index, frontend::int64});
  known.resize(operands.size(), Assumption::Nothing);
  // Boxes are stored in whole chunks, so it matters where the rows end.
  known[known.size() - rank - 1] = runtime::alignment_of(shape.back());
  key_.append({{tagged(descriptor_tag, element), rank, static_cast<uint64_t>(descriptor.flags)}});
  for (int64_t extent : block) key_.push_back(extent);
}

std::vector<Form> Call::forms(std::span<const Assumption> assumed) const {
  FormReader reader{operands.data(), assumed.data()};
  std::vector<Form> forms;
  for (size_t index = 0; index < binding.values.size(); ++index) {
    const tegula_argument& argument = *binding.values[index];
    forms.push_back(kernel.parameters[index].is_constexpr
                        ? Form{.kind = Form::Kind::Constexpr, .constant = own_copy(argument)}
                        : reader.read(argument));
  }
  return forms;
}

template <typename... Parts>
void Call::refuse(const Operand& operand, const Parts&... why) const {
  fail(ErrorKind::Argument, kernel.name, ": argument '", kernel.parameters[operand.parameter].name, "'", why...);
}

void Call::check_reach(const Operand& operand) const {
  const tegula_device& home = *operand.source->device;
  if (operand.bits == 0 || (!device.is_host && device.device.can_access(operand.bits))) return;
  if (home.is_host)
    refuse(operand, " is in pageable host memory, but the kernel runs on ", device.name, "; move it there, or pin it");
  refuse(operand, " is on ", home.name, ", which ", device.name, " cannot reach");
}

uint64_t Call::word_of(const Operand& operand, DType dtype) const {
  if (!operand.source) return operand.bits;
  const tegula_argument& source = *operand.source;
  if (dtype.is_pointer()) {
    if (source.device && source.device != &device) check_reach(operand);
    return operand.bits;
  }
  if (dtype.is_bool()) return operand.bits != 0;
  if (dtype.is_float()) {
    double real = source.kind == TEGULA_FLOAT ? source.value.real
                  : exceeds_int64(source)     ? static_cast<double>(operand.bits)
                                              : static_cast<double>(static_cast<int64_t>(operand.bits));
    return dtype == frontend::float32 ? std::bit_cast<uint32_t>(static_cast<float>(real))
                                      : ir::encode_float(dtype.scalar(), real);
  }
  uint64_t bits = low_bits(operand.bits, dtype.bits());
  auto value = static_cast<int64_t>(operand.bits);
  bool fits = dtype.is_signed() ? !exceeds_int64(source) && sign_extend(bits, dtype.bits()) == value
                                : bits == operand.bits && (value >= 0 || exceeds_int64(source));
  if (!fits) refuse(operand, ": ", spell(source), " does not fit ", dtype);
  return bits;
}

void Call::check_writable(const Operand& operand) const {
  if (operand.source && is_array(*operand.source) && (operand.source->flags & TEGULA_READ_ONLY) != 0)
    refuse(operand, " is read-only, but the kernel may write to it");
}

ir::Grid Call::grid() const {
  ir::Grid extents{launch.grid[0], launch.grid[1], launch.grid[2]};
  if (launch.grid_function) {
    ArgumentList named;
    for (size_t index = 0; index < binding.values.size(); ++index)
      named.push_back(tegula_named(kernel.parameters[index].name.c_str(), *binding.values[index]));
    extents = {1, 1, 1};
    rethrow(launch.grid_function(launch.grid_context, named.data(), named.size(), extents.data()));
  }
  if ((extents[0] | extents[1] | extents[2]) > INT32_MAX)
    fail(ErrorKind::Argument, kernel.name, ": the grid's extents must be from 0 to ", INT32_MAX, ", not (",
         join(extents, ", "), ")");
  return extents;
}

}  // namespace tegula::api
