#include "bindings/torch_storage.h"

#include <dlfcn.h>

#include "support/error.h"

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

uint64_t ask(Query query, nb::handle tensor) {
  int64_t answer = 0;
  if (query(handle_of(tensor), &answer) != 0) fail(ErrorKind::Argument, "PyTorch cannot tell this tensor's storage");
  return answer;
}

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

uint64_t torch_storage_offset(nb::handle tensor, const dlpack::Tensor& view) {
  return ask(storage_offset, tensor) * (view.bits * view.lanes / 8);
}

runtime::Storage torch_storage(nb::handle tensor, const dlpack::Tensor& view) {
  if (!view.data) return {0, 0};  // An empty view's address is null, wherever its storage is.
  uint64_t begin = view.address() - torch_storage_offset(tensor, view);
  return {begin, begin + ask(storage_bytes, tensor)};
}

}  // namespace tegula::python
