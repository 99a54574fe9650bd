#include "bindings/arrays.h"

#include <algorithm>
#include <span>
#include <string_view>
#include <unordered_map>

#include "bindings/torch_storage.h"
#include "support/error.h"

namespace tegula::python {
namespace {

using frontend::DType;

const dlpack::ExchangeApi* exchange_table_of(nb::handle type) {
  nb::object capsule = nb::getattr(type, "__dlpack_c_exchange_api__", nb::none());
  if (!PyCapsule_IsValid(capsule.ptr(), "dlpack_exchange_api")) return nullptr;
  const auto* table =
      static_cast<const dlpack::ExchangeApi*>(PyCapsule_GetPointer(capsule.ptr(), "dlpack_exchange_api"));
  while (table && table->major_version != 1) table = table->older;
  return table && table->view ? table : nullptr;
}

std::optional<DType> number_type(dlpack::TypeCode code, int bits) {
  using enum dlpack::TypeCode;
  bool is_word = bits == 8 || bits == 16 || bits == 32 || bits == 64;
  if (!is_word) return std::nullopt;
  switch (code) {
    case Int:
    case UInt: return frontend::integer_dtype(bits, code == Int);
    case Float: return bits == 16 ? frontend::float16 : bits == 32 ? frontend::float32 : frontend::float64;
    case Bfloat: return frontend::bfloat16;
    case Bool: return frontend::int1;
    case Float8E4M3Fn: return frontend::float8e4nv;
    case Float8E4M3Fnuz: return frontend::float8e4b8;
    case Float8E5M2: return frontend::float8e5;
    case Float8E5M2Fnuz: return frontend::float8e5b16;
  }
  return std::nullopt;
}

std::optional<Array> from_dlpack(const dlpack::Tensor& tensor) {
  using enum dlpack::DeviceType;
  std::optional<DType> element = number_type(tensor.code, tensor.bits);
  dlpack::DeviceType device = tensor.device_type;
  bool on_gpu = device == Cuda || device == CudaManaged || device == Rocm;
  if (!element || tensor.lanes != 1 || !(on_gpu || device == Cpu || device == CudaHost || device == RocmHost))
    return std::nullopt;
  uint64_t address = tensor.address();
  // A fake tensor, or one whose storage was freed, has elements but no address.
  if (!tensor.data && std::ranges::count(std::span(tensor.shape, tensor.rank), 0) == 0)
    return Array{address, *element, nowhere};
  if (on_gpu && runtime::gpu_vendor() == (device == Rocm ? runtime::GpuVendor::Nvidia : runtime::GpuVendor::Amd))
    fail(ErrorKind::Argument, "the array is on ", device == Rocm ? "an AMD" : "an NVIDIA",
         " GPU, but this process runs kernels on the other vendor's; import the array's library before the first "
         "launch");
  return Array{address, *element, on_gpu ? tensor.device_id : on_host};
}

bool read_view(nb::handle object, const dlpack::ExchangeApi& exchange, dlpack::Tensor& view) {
  if (exchange.view(object.ptr(), &view) == 0) return true;
  PyErr_Clear();
  return false;
}

std::optional<Array> from_exchange(nb::handle object, ClassInfo info) {
  dlpack::Tensor view;
  std::optional<Array> array = read_view(object, *info.exchange, view) ? from_dlpack(view) : std::nullopt;
  if (!array) return std::nullopt;
  array->exchange = info.exchange;
  // A view of a tensor without memory has its offset for an address.
  if (info.has_torch_handle && view.data && array->address == torch_storage_offset(object, view))
    array->place = nowhere;
  return array;
}

std::optional<Array> from_buffer(nb::handle object) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  std::string_view format = buffer.format;
  auto is_one_of = [&](std::string_view letters) { return format.size() == 1 && letters.find(format) != letters.npos; };
  using enum dlpack::TypeCode;
  int bits = static_cast<int>(buffer.itemsize) * 8;
  std::optional<DType> element = is_one_of("efd")     ? number_type(Float, bits)
                                 : is_one_of("bhilq") ? number_type(Int, bits)
                                 : is_one_of("BHILQ") ? number_type(UInt, bits)
                                 : is_one_of("?")     ? number_type(Bool, bits)
                                                      : std::nullopt;
  std::optional<Array> array;
  if (element) array = {reinterpret_cast<uint64_t>(buffer.buf), *element, on_host, buffer.readonly != 0};
  PyBuffer_Release(&buffer);
  return array;
}

/// The fields of `tegula.runtime._arguments.Description`.
enum DescriptionField : uint8_t { Address, Element, Place, Bounds, Stream, ReadOnly };

/// A `Description` or None. Our own arrays hold theirs; Python works out the others', or explains why it cannot.
nb::object description_of(nb::handle object) {
  static PyObject* const ready = permanent_name("__tegula_array__");
  nb::object description = nb::getattr(object, ready, nb::none());
  return PyTuple_Check(description.ptr()) ? description : helper("describe_array")(object);
}

std::optional<Array> from_description(nb::handle object) {
  nb::object description = description_of(object);
  if (description.is_none()) return std::nullopt;
  auto field = [&](DescriptionField which) -> nb::object { return description[size_t{which}]; };
  std::optional<DType> element = frontend::parse_dtype(nb::str(field(Element)).c_str());
  TEGULA_ASSERT(element);
  return Array{.address = nb::cast<uint64_t>(field(Address)),
               .element = *element,
               .place = nb::cast<int>(field(Place)),
               .read_only = nb::cast<bool>(field(ReadOnly)),
               .stream = nb::cast<runtime::Stream>(field(Stream))};
}

/// The address, element type, place and read-only flag in a capsule from `__dlpack__`, which stays its producer's.
nb::tuple read_capsule(nb::handle capsule) {
  std::optional<Array> array;
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned")) {
    const auto& held =
        *static_cast<dlpack::VersionedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
    if (held.major_version == 1) array = from_dlpack(held.tensor);
    if (array) array->read_only = (held.flags & dlpack::read_only_flag) != 0;
  } else if (PyCapsule_IsValid(capsule.ptr(), "dltensor")) {
    array = from_dlpack(*static_cast<dlpack::Tensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor")));
  }
  if (!array) fail(ErrorKind::Argument, "kernels cannot take this DLPack array's element type or device");
  return nb::make_tuple(array->address, concat(array->element).c_str(), array->place, array->read_only);
}

}  // namespace

ClassInfo class_of(nb::handle object) {
  // The table keeps its classes alive, so that an address cannot come to mean another.
  static auto& known = *new std::unordered_map<PyObject*, ClassInfo>;
  static std::pair<PyObject*, ClassInfo> latest;
  nb::handle type = object.type();
  if (type.ptr() == latest.first) return latest.second;
  auto found = known.find(type.ptr());
  if (found == known.end()) {
    const dlpack::ExchangeApi* exchange = exchange_table_of(type);
    auto category = exchange ? Category::Exchanged : static_cast<Category>(nb::cast<int>(helper("categorize")(type)));
    ClassInfo info{category, exchange && has_torch_handle(object), exchange};
    found = known.emplace(type.inc_ref().ptr(), info).first;
  }
  latest = *found;
  return found->second;
}

runtime::Stream Array::current_stream(int gpu) const {
  if (!exchange) return stream;
  void* current = nullptr;
  auto device = runtime::gpu_vendor() == runtime::GpuVendor::Amd ? dlpack::DeviceType::Rocm : dlpack::DeviceType::Cuda;
  if (exchange->current_stream(device, gpu, &current) != 0) throw nb::python_error();
  return reinterpret_cast<runtime::Stream>(current);
}

std::optional<Array> read_array(nb::handle object, ClassInfo info) {
  std::optional<Array> array;
  if (info.category == Category::Exchanged) array = from_exchange(object, info);
  if (info.category == Category::Buffer) array = from_buffer(object);
  return array ? array : from_description(object);
}

runtime::Storage storage_of(nb::handle array) {
  ClassInfo info = class_of(array);
  if (dlpack::Tensor view; info.has_torch_handle && read_view(array, *info.exchange, view))
    return torch_storage(array, view);
  nb::object description = description_of(array);
  nb::object bounds = description.is_none() ? description : nb::object(description[size_t{Bounds}]);
  if (bounds.is_none()) return {};
  return {nb::cast<uint64_t>(bounds[0]), nb::cast<uint64_t>(bounds[1])};
}

void bind_arrays(nb::module_& module) { module.def("read_capsule", read_capsule); }

}  // namespace tegula::python
