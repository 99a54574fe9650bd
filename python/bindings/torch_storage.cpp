#include "bindings/torch_storage.h"

#include <dlfcn.h>

namespace tegula::python {
namespace {

/// How a tensor's Python object begins. The C interface's handle is the address of `implementation`.
struct TensorObject {
  PyObject header;
  void* implementation;
};

/// Returns 0 if it has the answer.
using Query = int32_t (*)(void** handle, int64_t* answer);
Query storage_bytes = nullptr;
Query storage_offset = nullptr;

bool find_queries() {
  if (void* library = storage_bytes ? nullptr : dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD)) {
    storage_bytes = reinterpret_cast<Query>(dlsym(library, "aoti_torch_get_storage_size"));
    storage_offset = reinterpret_cast<Query>(dlsym(library, "aoti_torch_get_storage_offset"));
  }
  return storage_bytes && storage_offset;
}

void** handle_of(nb::handle tensor) { return &reinterpret_cast<TensorObject*>(tensor.ptr())->implementation; }

}  // namespace

bool has_torch_handle(nb::handle object) {
  nb::handle torch = PyDict_GetItemString(PyImport_GetModuleDict(), "torch");
  nb::object base = torch ? nb::getattr(torch, "Tensor", nb::none()) : nb::none();
  if (!base.is_type() || !PyObject_TypeCheck(object.ptr(), reinterpret_cast<PyTypeObject*>(base.ptr()))) return false;
  // PyTorch does not promise the object's layout, so it is held against the address that PyTorch reports.
  uintptr_t reported = 0;
  return nb::try_cast(nb::getattr(object, "_cdata", nb::none()), reported) &&
         reported == reinterpret_cast<uintptr_t>(*handle_of(object)) && find_queries();
}

std::optional<runtime::Storage> torch_storage(nb::handle tensor, const dlpack::ExchangeApi& exchange) {
  dlpack::Tensor view;
  if (exchange.view(tensor.ptr(), &view) != 0) {
    PyErr_Clear();
    return std::nullopt;
  }
  int64_t bytes = 0;
  int64_t offset = 0;
  if (!view.data || storage_bytes(handle_of(tensor), &bytes) != 0 || storage_offset(handle_of(tensor), &offset) != 0)
    return std::nullopt;
  uint64_t begin = reinterpret_cast<uint64_t>(view.data) + view.byte_offset - offset * (view.bits * view.lanes / 8);
  return runtime::Storage{begin, begin + bytes};
}

}  // namespace tegula::python
