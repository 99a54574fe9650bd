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
using launch::Array;
using launch::nowhere;
using launch::on_host;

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
    // The language has no types for these; `dot_scaled` takes their bytes.
    case Float8E8M0Fnu:
    case Float4E2M1Fn: return frontend::integer_dtype(bits, false);
  }
  return std::nullopt;
}

/// Of the types with several lanes, kernels take only pairs of 4-bit floats.
std::optional<DType> element_of(const dlpack::Tensor& tensor) {
  if (tensor.lanes != (tensor.code == dlpack::TypeCode::Float4E2M1Fn ? 2 : 1)) return std::nullopt;
  return number_type(tensor.code, tensor.bits * tensor.lanes);
}

bool from_dlpack(const dlpack::Tensor& tensor, Array& array) {
  using enum dlpack::DeviceType;
  std::optional<DType> element = element_of(tensor);
  dlpack::DeviceType device = tensor.device_type;
  bool on_gpu = device == Cuda || device == CudaManaged || device == Rocm;
  if (!element || !(on_gpu || device == Cpu || device == CudaHost || device == RocmHost)) return false;
  array.address = tensor.address();
  array.element = *element;
  array.place = on_gpu ? static_cast<launch::Place>(tensor.device_id) : on_host;
  // A fake tensor, or one whose storage was freed, has elements but no address.
  if (!tensor.data && std::ranges::count(std::span(tensor.shape, tensor.rank), 0) == 0)
    array.place = nowhere;
  else if (on_gpu && runtime::gpu_vendor() == (device == Rocm ? runtime::GpuVendor::Nvidia : runtime::GpuVendor::Amd))
    fail(ErrorKind::Argument, "the array is on ", device == Rocm ? "an AMD" : "an NVIDIA",
         " GPU, but this process runs kernels on the other vendor's; import the array's library before the first "
         "launch");
  return true;
}

bool read_view(nb::handle object, const dlpack::ExchangeApi& exchange, dlpack::Tensor& view) {
  if (exchange.view(object.ptr(), &view) == 0) return true;
  PyErr_Clear();
  return false;
}

bool from_exchange(nb::handle object, ClassInfo info, Array& array) {
  dlpack::Tensor view;
  if (!read_view(object, *info.exchange, view) || !from_dlpack(view, array)) return false;
  // A view of a tensor without memory has its offset for an address.
  if (info.has_torch_handle && view.data && array.address == torch_storage_offset(object, view)) array.place = nowhere;
  return true;
}

bool from_buffer(nb::handle object, Array& array) {
  Py_buffer buffer;
  if (PyObject_GetBuffer(object.ptr(), &buffer, PyBUF_RECORDS_RO) != 0) {
    PyErr_Clear();
    return false;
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
  if (element) array = {reinterpret_cast<uint64_t>(buffer.buf), *element, on_host, buffer.readonly != 0};
  PyBuffer_Release(&buffer);
  return element.has_value();
}

/// The fields of `tegula.runtime._arguments.Description`.
enum DescriptionField : uint8_t { Address, Element, Place, StorageBounds, Stream, ReadOnly, ViewBounds };

/// From the lowest element to the end of the highest.
runtime::Storage view_of(const dlpack::Tensor& tensor) {
  int64_t bytes = tensor.bits * tensor.lanes / 8, dense_stride = 1;
  runtime::Storage view{tensor.address(), tensor.address() + bytes};
  for (int axis = tensor.rank; axis-- > 0; dense_stride *= tensor.shape[axis]) {
    if (tensor.shape[axis] == 0) return {tensor.address(), tensor.address()};
    int64_t reach = (tensor.shape[axis] - 1) * (tensor.strides ? tensor.strides[axis] : dense_stride) * bytes;
    (reach < 0 ? view.begin : view.end) += reach;
  }
  return view;
}

/// The address, element type, place, read-only flag and view in a capsule from `__dlpack__`, which stays its
/// producer's.
nb::tuple read_capsule(nb::handle capsule) {
  const dlpack::Tensor* tensor = nullptr;
  uint64_t flags = 0;
  if (PyCapsule_IsValid(capsule.ptr(), "dltensor_versioned")) {
    const auto& held =
        *static_cast<dlpack::VersionedTensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor_versioned"));
    if (held.major_version == 1) tensor = &held.tensor, flags = held.flags;
  } else if (PyCapsule_IsValid(capsule.ptr(), "dltensor")) {
    tensor = static_cast<dlpack::Tensor*>(PyCapsule_GetPointer(capsule.ptr(), "dltensor"));
  }
  Array array;
  if (!tensor || !from_dlpack(*tensor, array))
    fail(ErrorKind::Argument, "kernels cannot take this DLPack array's element type or device");
  runtime::Storage view = view_of(*tensor);
  // What is written to a copy would be lost.
  bool is_read_only = (flags & (dlpack::read_only_flag | dlpack::is_copied_flag)) != 0;
  return nb::make_tuple(array.address, concat(array.element).c_str(), array.place, is_read_only,
                        nb::make_tuple(view.begin, view.end));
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

bool read_natively(nb::handle object, ClassInfo info, Array& array) {
  bool is_read = info.category == Category::Exchanged ? from_exchange(object, info, array)
                                                      : info.category == Category::Buffer && from_buffer(object, array);
  array.source = object.ptr();
  return is_read;
}

runtime::Stream current_stream(const dlpack::ExchangeApi& exchange, int gpu) {
  void* current = nullptr;
  auto device = runtime::gpu_vendor() == runtime::GpuVendor::Amd ? dlpack::DeviceType::Rocm : dlpack::DeviceType::Cuda;
  if (exchange.current_stream(device, gpu, &current) != 0) throw nb::python_error();
  return reinterpret_cast<runtime::Stream>(current);
}

nb::object description_of(nb::handle object) {
  static PyObject* const ready = permanent_name("__tegula_array__");
  // Our own arrays hold theirs; Python works out the others', or explains why it cannot.
  nb::object description = nb::getattr(object, ready, nb::none());
  return PyTuple_Check(description.ptr()) ? description : helper("describe_array")(object);
}

Array read_description(nb::handle description, std::optional<runtime::Stream>& stream) {
  auto field = [&](DescriptionField which) -> nb::object { return description[size_t{which}]; };
  std::optional<DType> element = frontend::parse_dtype(nb::str(field(Element)).c_str());
  TEGULA_ASSERT(element);
  if (!field(Stream).is_none()) stream = nb::cast<runtime::Stream>(field(Stream));
  return {nb::cast<uint64_t>(field(Address)), *element, nb::cast<launch::Place>(field(Place)),
          nb::cast<bool>(field(ReadOnly)), description.ptr()};
}

runtime::Storage bounds_of(nb::handle source, Bounds which) {
  bool is_described = PyTuple_Check(source.ptr());
  ClassInfo info = is_described ? ClassInfo() : class_of(source);
  dlpack::Tensor view;
  if (info.exchange && (which == Bounds::View || info.has_torch_handle) && read_view(source, *info.exchange, view))
    return which == Bounds::View ? view_of(view) : torch_storage(source, view);
  nb::object description = is_described ? nb::borrow(source) : description_of(source);
  if (description.is_none()) return {};
  nb::object bounds = description[size_t{which == Bounds::View ? ViewBounds : StorageBounds}];
  if (bounds.is_none()) return {};
  return {nb::cast<uint64_t>(bounds[0]), nb::cast<uint64_t>(bounds[1])};
}

void bind_arrays(nb::module_& module) { module.def("read_capsule", read_capsule); }

}  // namespace tegula::python
